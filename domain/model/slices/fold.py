"""How events change a slice. It needs only that slice's own events, so a deleted one can be rebuilt."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ...core.events import MAX_FOLLOWERS, Driver, Record
from ...hardware.grid import union
from . import events
from .spec import ChangeKind
from .state import Change, Phase, Slice, SliceState, driver_of

Fields = dict[str, Any]


def evolve(slice_: Slice | None, record: Record) -> Slice | None:
    event = record.event
    if isinstance(event, events.SliceRequested):
        change = Change(ChangeKind.CREATE, event.spec.shape, record.position, record.time, _driver(record))
        return Slice(event.name, event.spec, record.position, record.time, record.position, record.time, change)
    if slice_ is None and isinstance(event, events.SliceQuarantined):
        slice_ = Slice(event.name, event.spec, record.position, record.time, record.position, record.time, None)
    if slice_ and slice_.change and isinstance(event, events.RequestJoined):
        return slice_.amended(_amend(slice_, followers=_with_follower(slice_, _driver(record))))
    if slice_ is None or isinstance(event, events.Remark):
        return slice_
    return slice_.amended({"position": record.position, "changed_at": record.time, **_changes(slice_, record)})


def replay(records: Iterable[Record]) -> Iterator[tuple[Record, Slice | None]]:
    """The slice after each of its events, from the records of one subject."""
    slice_ = None
    for record in records:
        if isinstance(record.event, events.SliceEvent):
            slice_ = evolve(slice_, record)
            yield record, slice_


def _changes(slice_: Slice, record: Record) -> Fields:
    match record.event:
        case events.SlicePlaced(generation=generation, placement=placement):
            return _new_generation(slice_, record, generation, Phase.FORMING) | {
                "state": SliceState.ACTIVATING if slice_.operation is ChangeKind.CREATE else SliceState.REACTIVATING,
                "placement": placement,
                "held": union(slice_.held, placement.chips),
                "damage": (),
                "ended_vms": dict[str, bool](),
            }
        case events.SliceActivated(degraded=degraded):
            assert slice_.placement
            shape = slice_.placement.shape
            return _AT_REST | {
                "state": SliceState.ACTIVE_DEGRADED if degraded else SliceState.ACTIVE,
                "reason": degraded,
                "spec": slice_.spec if shape == slice_.spec.shape else replace(slice_.spec, shape=shape),
                "formed": slice_.placement,
                "held": slice_.placement.chips,
            }
        case events.DeletionRequested():
            return _begin(slice_, record, ChangeKind.DELETE, "deletion was requested") | {
                "state": SliceState.DEACTIVATING
            }
        case events.TeardownStarted(generation=generation):
            return _new_generation(slice_, record, generation, Phase.CLEARING)
        case events.HardwareReleased():
            return {"placement": None, "formed": None, "held": dict[str, int](), "damage": ()} | _after_release(slice_)
        case events.SliceDeleted():
            return _AT_REST | {"state": SliceState.DELETED}
        case events.ReconfigurationRequested(shape=shape):
            begun = _begin(slice_, record, ChangeKind.RECONFIGURE, f"changing to {shape}")
            return begun | {"change": replace(begun["change"], shape=shape)}
        case events.RepairRequested():
            return _begin(slice_, record, ChangeKind.REPAIR, "a repair was requested")
        case events.RepairStarted(reason=reason):
            return _begin(slice_, record, ChangeKind.REPAIR, reason)
        case events.DriverAssigned():
            assert slice_.change
            handovers = slice_.change.handovers + 1
            followers, writer = _with_follower(slice_, slice_.change.driver), record.author.workflow_id
            return _amend(slice_, driver=_driver(record), followers=followers, handovers=handovers, planned_by=writer)
        case events.SliceBlocked(cause=cause, reason=reason):
            return {"blocked": cause} if slice_.is_active else {"blocked": cause, "reason": reason}
        case events.SliceUnblocked():
            return {"blocked": None}
        case events.SliceDegraded(reason=reason):
            return {"state": SliceState.ACTIVE_DEGRADED, "reason": reason}
        case events.SliceRestored():
            return {"state": SliceState.ACTIVE, "reason": ""}
        case _:
            return _trouble(slice_, record)


def _trouble(slice_: Slice, record: Record) -> Fields:
    match record.event:
        case events.SliceDamaged(part=part) as event:
            damage = {"damage": slice_.damage if part in slice_.damage else (*slice_.damage, part)}
            if slice_.phase is not Phase.FORMING:
                return damage
            # A repair outlasts any number of faults: only what a user is waiting for gives up.
            return damage | _setback(slice_, event.summary(), counts=slice_.operation is not ChangeKind.REPAIR)
        case events.SliceMended(part=part):
            return {"damage": tuple(other for other in slice_.damage if other != part)}
        case events.VmEnded(vm=vm, deleted=deleted):
            return {"ended_vms": slice_.ended_vms | {vm: deleted}}
        case events.PreflightFailed(units=units) as event:
            assert slice_.change
            assert slice_.placement
            suspects = union(slice_.change.suspects, dict.fromkeys(units, slice_.placement.mask))
            return _setback(slice_, event.summary(), counts=True, suspects=suspects)
        case events.FabricCommandFailed() as event:
            return {"reason": event.summary()}
        case events.ChangeAbandoned(failure=failure):
            abandoned = {
                "abandoned": failure,
                "reason": failure.message,
                "phase": Phase.WAITING,
                "blocked": None,
            }
            if slice_.operation is ChangeKind.CREATE:
                return abandoned | _amend(slice_, operation=ChangeKind.DELETE) | {"state": SliceState.DEACTIVATING}
            going_back = _amend(slice_, operation=ChangeKind.REPAIR, shape=slice_.spec.shape, setbacks=0, suspects={})
            return abandoned | going_back | {"placement": slice_.formed or slice_.placement}
        case events.SliceFailed(reason=reason, preempted=preempted):
            failed = {"state": SliceState.FAILED, "reason": reason, "preempted": preempted, "blocked": None}
            return failed | (_amend(slice_, operation=ChangeKind.GIVE_UP) if slice_.change else {})
        case events.SliceLost() as event:
            return _UNPLACED | {"reason": event.summary(), "held": dict[str, int](), "quarantined": False}
        case events.SliceQuarantined(spec=spec, held=held) as event:
            return _UNPLACED | {"reason": event.summary(), "held": held, "quarantined": True, "spec": spec}
        case other:
            raise TypeError(f"The slice fold has no rule for {type(other).__name__}")


_AT_REST: Fields = {"phase": Phase.RESTING, "change": None, "blocked": None}
_UNPLACED: Fields = _AT_REST | {"state": SliceState.FAILED, "placement": None, "formed": None, "damage": ()}


def _driver(record: Record) -> Driver | None:
    return Driver(record.request_id, record.author) if record.request_id else None


def _with_follower(slice_: Slice, follower: Driver | None) -> tuple[Driver, ...]:
    known = slice_.change.followers if slice_.change else ()
    return (*known, follower)[-MAX_FOLLOWERS:] if follower else known


def _begin(slice_: Slice, record: Record, operation: ChangeKind, reason: str) -> Fields:
    followers = _with_follower(slice_, driver_of(slice_))
    return {
        "change": Change(
            operation, slice_.spec.shape, record.position, record.time, _driver(record), followers=followers
        ),
        "state": SliceState.REACTIVATING,
        "phase": Phase.WAITING,
        "reason": reason,
        "blocked": None,
        "abandoned": None,
    }


def _amend(slice_: Slice, **fields: Any) -> Fields:
    assert slice_.change
    return {"change": slice_.change.amended(fields)}


def _new_generation(slice_: Slice, record: Record, generation: int, phase: Phase) -> Fields:
    return _amend(slice_, planned_by=record.author.workflow_id) | {
        "generation": generation,
        "first_generation": slice_.first_generation or generation,
        "phase": phase,
        "blocked": None,
        "reason": "capacity has returned" if slice_.blocked and phase is Phase.FORMING else slice_.reason,
    }


def _setback(slice_: Slice, reason: str, *, counts: bool, **fields: Any) -> Fields:
    assert slice_.change
    setbacks = slice_.change.setbacks + counts
    return _amend(slice_, setbacks=setbacks, **fields) | {"phase": Phase.WAITING, "reason": reason}


def _after_release(slice_: Slice) -> Fields:
    match slice_.operation:
        case ChangeKind.DELETE:
            return {"state": SliceState.INCOMPLETE}
        case ChangeKind.GIVE_UP:
            return _AT_REST
        case ChangeKind.CREATE:
            return {"state": SliceState.PENDING, "phase": Phase.WAITING}
        case _:
            return {"phase": Phase.WAITING}
