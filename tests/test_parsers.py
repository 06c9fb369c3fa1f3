"""Quick seeded properties of our parsers. `tests/fuzz.py` searches the same properties for longer."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slicewright.adapters.reports.files import _as_text
from tests.support.parsers import PARSERS, accepts

PIECES = [*"0129 .,:-+/_exTZ%|\n\0\xff\ud800\N{ARABIC-INDIC DIGIT ONE}\N{SUPERSCRIPT TWO}", "", "9" * 30, "9" * 5_000]
EDITS = st.tuples(st.integers(0, 60), st.integers(0, 2), st.sampled_from(PIECES))


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_text_is_refused_or_read_soundly(name):
    examples, outcomes = PARSERS[name].examples, Counter()
    assert all(accepts(name, text) for text in examples)

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(examples), st.lists(EDITS, min_size=1, max_size=2))
    def check(text, edits):
        for place, length, piece in edits:
            at = place % (len(text) + 1)
            text = text[:at] + piece + text[at + length :]
        outcomes[accepts(name, text)] += 1

    check()
    assert outcomes[True]
    assert outcomes[False]


@pytest.mark.parametrize("text", ["!!bool xes", "!!int ''", "!!timestamp soon", "!!float ''"])
def test_a_yaml_value_that_belies_its_tag_is_refused(text):
    assert not accepts("yaml", text)


def test_a_yaml_number_too_long_to_print_stays_text():
    assert accepts("yaml", "0x" + "f" * 5_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "piece"),
    [
        ("duration", "", "11s"),
        ("duration", "", "1"),
        ("time", "", "11s"),
        ("shape", "v4:4", "\t"),
        ("size", "f32[1", "\t"),
        ("url", "https://", "a"),
        ("quantity", "", "${a-"),
        ("trace-time", "", "1."),
    ],
)
def test_a_text_that_made_a_pattern_backtrack_is_refused(name, start, piece):
    """With a pattern that backtracks, each of these takes minutes at least."""
    assert not accepts(name, start + piece * 200_000 + {"time": "x ago", "size": "1]", "url": "//"}.get(name, "!"))


def test_every_cell_that_a_spreadsheet_could_run_is_defused():
    random = Random(1)
    for _ in range(2_000):
        cell = "".join(random.choices('a;\t\n "=-', k=5))
        starts = [at for at in range(5) if at == 0 or cell[at - 1] in ";\t\n"]
        risky = {at for at in starts if cell[at:].lstrip('\t\n "').startswith(("=", "-"))}
        assert _as_text(cell) == "".join("'" * (at in risky) + letter for at, letter in enumerate(cell))
