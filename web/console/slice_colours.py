"""How a slice is told from the others on a map: a colour, and a short tag for those who cannot rely on colour."""

import re
import threading
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count, product
from string import ascii_lowercase
from typing import NamedTuple

from ...domain.model.slices.state import Slice, SliceState

COLOURS = 10
"""This must equal the number of slice colours in the stylesheet."""
MAX_REMEMBERED = 50_000


class Colouring(NamedTuple):
    colour: int
    tag: str
    condition: str
    """The condition is `changing`, `failed` or empty."""


class SliceColours:
    """The colours and tags chosen so far. Without them, a slice could take on a deleted one's look and pass for it."""

    def __init__(self) -> None:
        self._chosen: dict[str, tuple[int, str]] = {}
        self._lock = threading.Lock()

    def of(self, slices: Iterable[Slice]) -> dict[str, Colouring]:
        """Return each slice's colouring. Slices of one owner look alike, and no two owners share a tag."""
        tags, seen, colours = set[str](), set[str](), dict[str, Colouring]()
        # Colours are counted for each accelerator, since only slices of the same one can be neighbours.
        uses = Counter[tuple[str, int]]()
        spare_tags = ("".join(each) for length in count(3) for each in product(ascii_lowercase, repeat=length))
        with self._lock:
            if len(self._chosen) > MAX_REMEMBERED:
                self._chosen.clear()
            for slice_ in sorted(slices, key=lambda each: (_key(each) not in self._chosen, each.created_position)):
                key, accelerator = _key(slice_), slice_.spec.shape.accelerator
                if key not in seen:
                    if key not in self._chosen or self._chosen[key][1] in tags:
                        name = slice_.spec.owner.name if slice_.spec.owner else slice_.name
                        in_turn = [(zlib.crc32(name.encode()) + step) % COLOURS for step in range(COLOURS)]
                        colour = min(in_turn, key=lambda each: uses[accelerator, each])
                        free_tags = (tag for tag in chain(_tags(name), spare_tags) if tag not in tags)
                        self._chosen[key] = colour, next(free_tags)
                    seen.add(key)
                    tags.add(self._chosen[key][1])
                    uses[accelerator, self._chosen[key][0]] += 1
                condition = "failed" if slice_.state is SliceState.FAILED else "changing" if slice_.change else ""
                colours[slice_.name] = Colouring(*self._chosen[key], condition)
        return colours


def _key(slice_: Slice) -> str:
    return slice_.spec.owner.path if slice_.spec.owner else slice_.name


def _tags(name: str) -> Iterator[str]:
    """Yield candidate tags for a name, best first. A tag has a number only if the name ends in that number."""
    if number := re.search(r"(?<![0-9])[0-9]{1,3}$", name):
        yield name[0] + number[0]
    if (words := re.findall(r"(?<![a-z0-9])[a-z]", name))[1:]:
        yield words[0] + words[-1]
    yield from (name[0] + letter for letter in name[1:] if letter.isalpha())
    yield name[0]
