"""Finding the invisible spaces that pasting from a web page or a chat leaves in YAML.

YAML takes a no-break space for a letter. One that stands for a plain space therefore becomes part of a key or a value,
and the parser either fails on some later line or reads a different document without complaint.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import yaml

# These are Unicode's other spaces, its zero-width characters, and its marks of writing direction. The patterns are
# compiled on first use, because nearly every file is ASCII.
_INVISIBLE = "[\u00a0\u00ad\u1680\u180e\u2000-\u200f\u202a-\u202f\u205f\u2060\u2066-\u2069\u3000]"
# Text in other scripts properly ends in some of these, such as a mark of direction after Hebrew.
_AT_AN_EDGE = rf"(?m)^[ \t]*({_INVISIBLE})|[ -~]({_INVISIBLE}){_INVISIBLE}*+(?:[ \t]*+$|#)"
_AFTER_AN_INDICATOR = rf"(?::|(?<!\S)[-?]{{1,3}})({_INVISIBLE})"
_QUOTED_OR_COMMENT = r"""(?<![^ \t\n\[{,:])(?:"(?:[^"\\]|\\(?s:.))*+"?|'[^']*'?)|(?<![^ \t\n])#.*"""
_BETWEEN_WORDS = rf"\w{_INVISIBLE}+(?=\w)"


class InvisibleSpace(Exception):
    def __init__(self, text: str, index: int) -> None:
        character, column = text[index], index - text.rfind("\n", 0, index)
        name = unicodedata.name(character).lower()
        fix = "Replace it with a plain space" if character.isspace() else "Delete it"
        super().__init__(
            f"Column {column} has an invisible character, U+{ord(character):04X} ({name}), which YAML reads as part "
            f"of a key or a value. {fix}, or put the value in quotes if it belongs there."
        )
        self.line = text.count("\n", 0, index) + 1


def refusing_invisible_spaces(text: str, events: Iterator[Any]) -> Iterator[Any]:
    """Pass on the parser's events for `text`, and raise `InvisibleSpace` at the first one that is out of place.

    Such a character is in place in quotes, in a block scalar, in a comment, and between the words of a plain value.
    """
    return events if text.isascii() or not re.search(_INVISIBLE, text) else _checked(text, events)


def _checked(text: str, events: Iterator[Any]) -> Iterator[Any]:
    parsed_to = 0
    try:
        for event in events:
            start, end = event.start_mark.index, event.end_mark.index
            if isinstance(event, yaml.ScalarEvent) and not event.style:
                follows_its_key = text[parsed_to:start].strip(" \t") == ":"
                if (offset := _misplaced_in_plain_scalar(text[start:end], follows_its_key)) is not None:
                    raise InvisibleSpace(text, start + offset)
            parsed_to = end
            yield event
    except yaml.MarkedYAMLError as error:
        # The parser reads ahead, so the cause may lie between its last event and the end of the line that it blames.
        line_end = f"{text}\n".find("\n", error.problem_mark.index if error.problem_mark else parsed_to)
        for match in re.finditer(f"{_QUOTED_OR_COMMENT}|{_BETWEEN_WORDS}|({_INVISIBLE})", text[parsed_to:line_end]):
            if match[1]:
                raise InvisibleSpace(text, parsed_to + match.start()) from None
        raise


def _misplaced_in_plain_scalar(scalar: str, follows_its_key: bool) -> int | None:
    """Return the offset of the first invisible character that stands where YAML would give a space a meaning."""
    if scalar.isascii():
        return None
    # After a key, on the same line, a colon or a dash is only punctuation: `note: Warning:<no-break space>hot`.
    indicators_from = len(scalar.partition("\n")[0]) if follows_its_key else 0
    matches = (re.search(_AT_AN_EDGE, scalar), re.compile(_AFTER_AN_INDICATOR).search(scalar, indicators_from))
    return min((match.start(match.lastindex or 0) for match in matches if match), default=None)
