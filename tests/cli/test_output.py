import pytest
from rich.console import Console

from slicewright.cli.output import figure, lay_out

ROWS = [("訓練", 1_024, figure(0.5), "[red]x"), ("a", 7, figure(None), None)]


def lines(headers, rows, width):
    console = Console(width=width, color_system=None)
    with console.capture() as captured:
        console.print(lay_out(headers, rows, width))
    return [line.rstrip() for line in captured.get().splitlines()]


@pytest.mark.parametrize("width", [26, 80])
def test_columns_line_up_with_wide_characters_and_numbers(width):
    assert lines(("NAME", "N", "MS", "WHY"), ROWS, width) == [
        "NAME      N     MS  WHY",
        "訓練  1,024  0.500  [red]x",
        "a         7      -",
    ]


def test_a_cell_that_does_not_fit_is_folded_within_its_column():
    assert lines(("", ""), [("a", "one two three")], 11) == ["a  one two", "   three"]
    assert lines(("", ""), [("a", "one\ntwo")], 80) == ["a  one", "   two"]
