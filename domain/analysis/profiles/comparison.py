"""Comparing the stall per step of two sessions, collective by collective."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from ...core.errors import InvalidRequest
from .merging import natural_order
from .report import Collective, SessionReport

TOTAL_NOISE, COLLECTIVE_NOISE = 0.001, 0.01
"""Growth fails the gate only above these shares of step time, since small stalls double from run to run."""


@dataclass(frozen=True, slots=True)
class Change:
    name: str
    status: Literal["matched", "renamed", "new", "gone"]
    name_before: str | None
    before_ms: float
    after_ms: float
    change_ms: float
    change_percent: float | None
    """This is None if there was no stall before."""


@dataclass(frozen=True, slots=True)
class Comparison:
    before: str
    after: str
    step_before_ms: float
    step_after_ms: float
    total: Change
    collectives: list[Change]
    """The collective whose stall grew most comes first."""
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
        if session.ops_without_hlo and fail_above_percent is not None:
            raise InvalidRequest(
                f"{session.path} cannot be held to a gate: it lacks the HLO of {session.ops_without_hlo:,} transfer "
                "ops, so their stall is unknown. Capture or copy it again."
            )
    total = _change("total", "matched", None, before.stall_per_step_ms, after.stall_per_step_ms)
    changes = sorted(_changes(before.collectives, after.collectives), key=lambda each: (-each.change_ms, each.name))
    judged = [total] if total.change_ms > TOTAL_NOISE * before.step_ms else []
    # A new collective may be an old one in another form, so only the total judges it.
    judged += [each for each in changes if each.status != "new" and each.change_ms > COLLECTIVE_NOISE * before.step_ms]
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
    """Pair the collectives of two sessions, and yield the change in each.

    The compiler renumbers its ops after any edit, so what a collective sends identifies it better than its name.
    """
    old, new = ({each.name: each for each in side} for side in (before, after))
    likenesses: list[Callable[[Collective], object]] = [
        lambda each: (each.transfer_type, each.bytes),
        lambda each: (each.name, each.transfer_type, each.bytes),
        lambda each: (each.transfer_type, each.bytes),
        lambda each: each.name,
    ]
    # A model's layers send the same type and size. If there are as many such collectives as before, they pair off in
    # order. Otherwise those with the same name are paired first.
    for likeness in likenesses:
        olds, news = _grouped(old.values(), likeness), _grouped(new.values(), likeness)
        for key in [key for key in news if len(olds[key]) == len(news[key])]:
            for was, now in zip(olds[key], news[key], strict=True):
                del old[was.name], new[now.name]
                status = "matched" if was.name == now.name else "renamed"
                yield _change(now.name, status, was.name, was.stall_per_step_ms, now.stall_per_step_ms)
    yield from (_change(name, "new", None, 0, each.stall_per_step_ms) for name, each in new.items())
    yield from (_change(name, "gone", name, each.stall_per_step_ms, 0) for name, each in old.items())


def _grouped(
    collectives: Iterable[Collective], likeness: Callable[[Collective], object]
) -> defaultdict[object, list[Collective]]:
    """Group collectives by `likeness`. Each group is sorted by op number, since renumbering keeps that order."""
    groups: defaultdict[object, list[Collective]] = defaultdict(list)
    for each in sorted(collectives, key=lambda each: natural_order(each.name)):
        groups[likeness(each)].append(each)
    return groups


def _change(
    name: str, status: Literal["matched", "renamed", "new", "gone"], was: str | None, before: float, after: float
) -> Change:
    return Change(name, status, was, before, after, after - before, 100 * (after - before) / before if before else None)
