"""Fleet files, scenarios and manifests share one reader, so most cases here run on both of its parsers."""

import json

import pytest
import yaml

from slicewright.adapters.fleet_file import read_fleet
from slicewright.adapters.manifests.budget import Budget
from slicewright.adapters.manifests.documents import objects_in, open_source
from slicewright.adapters.scenario_file import read_scenario
from slicewright.adapters.yaml_file import read_documents, read_value
from slicewright.adapters.yaml_spaces import refusing_invisible_spaces
from slicewright.domain.core.errors import InvalidRequest

NBSP = "\N{NO-BREAK SPACE}"


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (path := tmp_path / "f.yaml").write_bytes(text.encode(encoding))
        return path

    return saved


def as_settings(path):
    return read_documents(path)[0].value["a"]


def as_manifest(path):
    return next(objects_in(open_source(path, {}, Budget())))["a"].node.value


both_parsers = pytest.mark.parametrize("read", [as_settings, as_manifest])

# In these texts, ~ stands for the invisible character.
MISPLACED = [
    "a:\n~~b: 1\n  c: 2\n",
    "a:\n  b: 1\n~~c: 2\n",
    "a:\n  b: 1\n  ~c: 2\n",
    "a:\n  b: 1\n~\n  c: 2\n",
    "a:\n  b: 1\n~~# note\n",
    "a:\n  b:~1\n",
    "a:\n  b:~1\n  c: 2\n",
    "a:\n  - b:~ x\n    c: 6\n",
    "a: 1\nb:~2\nc: 3\n",
    "a: 1\nb:~\n  c: 3\n",
    "a: 1\nb: ~2\n",
    "a: 1\nb~: 2\n",
    "a: 1\nb: 2~\n",
    "a: 1\nb: 2~# note\n",
    "a: 1\nb: 2~ # note\n",
    "a:\n-~b\n",
    "a:\n- b\n-~c: 1\n  d: 2\n",
    "a:\n  - b\n  -~c\n",
    "a: {b: 1,~c: 2}\n",
    "a: {b:~1}\n",
    "a: [1,~2]\n",
    'a: 1\nb: "x"~\n',
    'a: 1\nb:~"x"\n',
    'a: 1\nb: ~"x"\n',
    "a: 1\nb: |~\n  x\n",
    "a: |\n  x\n~~y\nb: 1\n",
    "a: 1\nb: &x~{c: 1}\n",
    "a: 1\n---~\nb: 2\n",
    '{\n~~"a": 1\n}',
    '{\n  "a":~1\n}',
    "# Z\xfcrich \U0001f600\na: \xe9\nb:~2\n",
]


@both_parsers
@pytest.mark.parametrize("text", MISPLACED)
def test_an_invisible_space_is_named_at_its_own_line_and_column(saved, read, text):
    before = text.partition("~")[0].split("\n")
    for space in (NBSP, "\u202f", "\u2003", "\u3000", "\u200b", "\u2060", "\u200e"):
        with pytest.raises(InvalidRequest) as refusal:
            read(saved(text.replace("~", space)))
        assert f"f.yaml:{len(before)}: Column {len(before[-1]) + 1} has an invisible" in str(refusal.value)
        assert f"U+{ord(space):04X}" in str(refusal.value)


@both_parsers
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('a: "~x:~y~"', "~x:~y~"),
        ("a: '~x\n  ~y'", "~x ~y"),
        ("a: |\n  ~x:~y~\n  -~z\n", "~x:~y~\n-~z\n"),
        ("a: >-\n  x~\n  y\n", "x~ y"),
        ("#~note:~x~\na: x #~note~\n", "x"),
        ("a: 10~km", "10~km"),
        ("a: Attention:~chaud -~tr\xe8s,~tr\xe8s", "Attention:~chaud -~tr\xe8s,~tr\xe8s"),
        ("two~words: 1\na: x", "x"),
        ('{"a": "x~"}', "x~"),
    ],
)
def test_an_invisible_space_that_is_content_is_kept(saved, read, text, value):
    assert read(saved(text.replace("~", NBSP))) == value.replace("~", NBSP)


@both_parsers
@pytest.mark.parametrize("text", ["#~note\na: [1\nb: 2", 'a: "x:~y" z', "a: x~y: z", 'a: "x:~y\nb: 1', "a: ]\nb:~1"])
def test_another_mistake_is_not_blamed_on_an_invisible_space(saved, read, text):
    with pytest.raises(InvalidRequest, match="not valid YAML"):
        read(saved(text.replace("~", NBSP)))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_fleet_files_and_scenarios_name_a_no_break_space(saved, encoding):
    said = r"f\.yaml:2: Column \d+ .* U\+00A0 \(no-break space\).* Replace it with a plain space"
    with pytest.raises(InvalidRequest, match=said):
        read_fleet(saved(f"pods:\r\n  - accelerator:{NBSP} tpu7x\r\n    cubes: 6\r\n", encoding), [])
    with pytest.raises(InvalidRequest, match=said):
        read_scenario(saved(f"fleet:\n{NBSP} accelerator: v4\njobs: {{mix: published}}\n", encoding), {}, {}, ())


@both_parsers
def test_json_may_have_tabs_and_escaped_emoji(saved, read):
    value = "\U0001f600 \\ud83d\\ude00"
    assert read(saved(json.dumps({"a": value}, indent="\t"))) == read(saved(json.dumps({"a": value}))) == value


@both_parsers
def test_files_that_were_joined_with_their_byte_order_marks_are_read(saved, read):
    assert read(saved("\ufeffb: 1\n\ufeffa: x\n")) == "x"


@both_parsers
def test_a_control_character_is_named_at_its_line(saved, read):
    with pytest.raises(InvalidRequest, match=r"f\.yaml:2: .*U\+001B"):
        read(saved("a: a line that is long enough\nb: \x1b[0m\n"))


def test_an_impossible_date_is_refused_at_its_line(saved):
    with pytest.raises(InvalidRequest, match=r"f\.yaml:3: .*day"):
        read_documents(saved("a:\n  <<: {b: 1}\n  c: 2026-02-30\n"))


def test_a_hand_written_flow_mapping_needs_no_space_before_a_bracket(saved):
    assert as_settings(saved("a: {days:[1, 2], today:}")) == {"days": [1, 2], "today": None}


@pytest.mark.parametrize("text", ["", "3", "80%", "1:30", "[0, 2]", "{per_day: 1%, repair: 1d}"])
def test_a_value_on_the_command_line_is_read_as_the_file_would_have_it(saved, text):
    assert read_value(text) == as_settings(saved(f"a: {text}"))


@both_parsers
@pytest.mark.parametrize(
    ("text", "advice"),
    [("```yaml\na: 1\n```\n", "Markdown code fence"), ('// Ours.\n{\n  "a": 1\n}', "A comment begins with #")],
)
def test_what_was_pasted_around_a_file_is_named(saved, read, text, advice):
    with pytest.raises(InvalidRequest, match=advice):
        read(saved(text))


@pytest.mark.parametrize("value", ["\u4e8b\u524d\u5b66\u7fd2\u3000", "\u05e9\u05dc\u05d5\u05dd\u200f"])
def test_text_in_another_script_may_end_in_its_own_kind_of_space(value):
    events = refusing_invisible_spaces(text := f"note: {value}\n", yaml.parse(text))
    assert [event.value for event in events if isinstance(event, yaml.ScalarEvent)] == ["note", value]
