"""How a slice is told from the others on a map: a colour, and a short tag for those who cannot rely on colour."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import chain, count
from typing import NamedTuple

from ...domain.slices.state import Slice

COLOURS = 10
"""As many as the stylesheet has."""


class Look(NamedTuple):
    colour: int
    tag: str
    is_changing: bool


def looks_of(slices: Iterable[Slice]) -> dict[str, Look]:
    """By slice. Those of one owner look alike, and the older choose first, so that a newcomer changes no other."""
    chosen: dict[str, tuple[int, str]] = {}
    tags, numbers, looks = set[str](), count(1), dict[str, Look]()
    uses = Counter[tuple[str, int]]()  # Of each colour on each accelerator, since only those can be neighbours.
    for slice_ in sorted(slices, key=lambda each: each.created_position):
        owner = slice_.spec.owner
        key, name = (owner.path, owner.name) if owner else (slice_.name, slice_.name)
        if key not in chosen:
            liked, accelerator = zlib.crc32(name.encode()), slice_.spec.shape.accelerator
            in_turn = [(liked + step) % COLOURS for step in range(COLOURS)]
            colour = min(in_turn, key=lambda each: uses[accelerator, each])
            numbered = (f"{name[0]}{number}" for number in numbers)
            tag = next(each for each in chain(_tags_for(name), numbered) if each not in tags)
            chosen[key] = colour, tag
            uses[accelerator, colour] += 1
            tags.add(tag)
        looks[slice_.name] = Look(*chosen[key], is_changing=slice_.change is not None)
    return looks


def _tags_for(name: str) -> list[str]:
    words = re.findall(r"[a-z]+|[0-9]", name) or [name]
    initials = [words[0][0] + words[-1][0]] if words[1:] else []
    return [*initials, name[:2], *(name[0] + letter for letter in name[2:] if letter.isalnum())]
