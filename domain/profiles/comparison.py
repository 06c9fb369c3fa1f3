"""Two runs, collective by collective, in stall for each step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from ..errors import InvalidRequest
from .report import Collective, SessionReport

NOISE_PERCENT_OF_STEP = 1.0
"""One collective's growth fails the gate only above this. Small stalls double from one run to the next."""


@dataclass(frozen=True, slots=True)
class Change:
    name: str
    status: Literal["matched", "renamed", "new", "gone"]
    name_before: str | None
    before_ms: float
    after_ms: float
    change_ms: float
    change_percent: float | None
    """None if there was no stall before."""


@dataclass(frozen=True, slots=True)
class Comparison:
    before: str
    after: str
    step_before_ms: float
    step_after_ms: float
    total: Change
    collectives: list[Change]
    """The one that grew most first."""
    fail_above_percent: float | None
    failures: list[str]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return not self.failures


def compare_sessions(before: SessionReport, after: SessionReport, fail_above_percent: float | None) -> Comparison:
    for session in (before, after):
        if session.no_traffic:  # A broken capture must not pass a gate as an improvement.
            raise InvalidRequest(f"{session.path} cannot be compared. {session.no_traffic}")
    total = _change("total", "matched", None, before.stall_per_step_ms, after.stall_per_step_ms)
    changes = sorted(_changes(before.collectives, after.collectives), key=lambda each: (-each.change_ms, each.name))
    noise_ms = before.step_ms * NOISE_PERCENT_OF_STEP / 100
    # A new collective may be an old one in another form, so only the total judges it.
    judged = [total, *(each for each in changes if each.name_before is not None and each.change_ms > noise_ms)]
    failures = [
        f"{'Total stall' if each is total else each.name} grew from {each.before_ms:,.3f} to {each.after_ms:,.3f} ms a "
        f"step{'' if each.change_percent is None else f' (+{each.change_percent:,.1f}%)'}, "
        f"which is more than {fail_above_percent:g}%."
        for each in judged
        if fail_above_percent is not None and each.change_ms > each.before_ms * fail_above_percent / 100 + 1e-9
    ]
    notes = [f"{side}: {note}" for side, session in (("Before", before), ("After", after)) for note in session.notes]
    return Comparison(
        before.path, after.path, before.step_ms, after.step_ms, total, changes, fail_above_percent, failures, notes
    )


def _changes(before: list[Collective], after: list[Collective]) -> Iterator[Change]:
    """The compiler numbers its ops anew after any edit. So a name that has no match is matched by what it sends."""
    old = {each.name: each for each in before}
    new = {each.name: each for each in after}
    gone = _by_transfer(each for each in before if each.name not in new)
    for transfer, added in _by_transfer(each for each in after if each.name not in old).items():
        if len(added) == len(gone[transfer]) == 1:
            was = gone.pop(transfer)[0]
            yield _change(added[0].name, "renamed", was.name, was.stall_per_step_ms, added[0].stall_per_step_ms)
        else:
            yield from (_change(each.name, "new", None, 0, each.stall_per_step_ms) for each in added)
    yield from (_change(each.name, "gone", each.name, each.stall_per_step_ms, 0) for of in gone.values() for each in of)
    for name in old.keys() & new.keys():
        yield _change(name, "matched", name, old[name].stall_per_step_ms, new[name].stall_per_step_ms)


def _by_transfer(collectives: Iterable[Collective]) -> defaultdict[tuple[str, int], list[Collective]]:
    grouped: defaultdict[tuple[str, int], list[Collective]] = defaultdict(list)
    for each in collectives:
        grouped[each.transfer_type, each.bytes].append(each)
    return grouped


def _change(
    name: str, status: Literal["matched", "renamed", "new", "gone"], was: str | None, before: float, after: float
) -> Change:
    return Change(name, status, was, before, after, after - before, 100 * (after - before) / before if before else None)
