"""How events change a slice. It needs only that slice's own events, so a deleted one can be rebuilt."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..events import Record
from ..hardware.grid import union
from . import events
from .spec import Operation
from .state import Change, Driver, Phase, Slice, SliceState

Fields = dict[str, Any]


def evolve(slice_: Slice | None, record: Record) -> Slice | None:
    event = record.event
    if isinstance(event, events.SliceRequested):
        change = Change(Operation.CREATE, event.spec.shape, record.position, record.time, _driver(record))
        return Slice(event.name, event.spec, record.position, record.time, record.position, record.time, change)
    if slice_ is None or isinstance(event, events.Remark):
        return slice_
    return replace(slice_, position=record.position, changed_at=record.time, **_changes(slice_, record))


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
            return _new_target(slice_, record, generation, Phase.FORMING) | {
                "state": SliceState.ACTIVATING if slice_.operation is Operation.CREATE else SliceState.REACTIVATING,
                "placement": placement,
                "held": union(slice_.held, placement.chips),
                "damage": (),
            }
        case events.SliceActivated(degraded=degraded):
            assert slice_.placement
            return _AT_REST | {
                "state": SliceState.ACTIVE_DEGRADED if degraded else SliceState.ACTIVE,
                "reason": degraded,
                "spec": replace(slice_.spec, shape=slice_.placement.shape),
                "formed": slice_.placement,
                "held": slice_.placement.chips,
            }
        case events.DeletionRequested():
            return _begin(slice_, record, Operation.DELETE, "deletion was requested") | {
                "state": SliceState.DEACTIVATING
            }
        case events.TeardownStarted(generation=generation):
            return _new_target(slice_, record, generation, Phase.CLEARING)
        case events.HardwareReleased():
            return {"placement": None, "formed": None, "held": dict[str, int](), "damage": ()} | _after_release(slice_)
        case events.SliceDeleted():
            return _AT_REST | {"state": SliceState.DELETED}
        case events.ReconfigurationRequested(shape=shape):
            begun = _begin(slice_, record, Operation.RECONFIGURE, f"changing to {shape}")
            return begun | {"change": replace(begun["change"], shape=shape)}
        case events.RepairRequested():
            return _begin(slice_, record, Operation.REPAIR, "a repair was requested")
        case events.RepairStarted(reason=reason):
            return _begin(slice_, record, Operation.REPAIR, reason)
        case events.DriverAssigned():
            assert slice_.change
            handovers = slice_.change.handovers + 1
            return _amend(slice_, driver=_driver(record), handovers=handovers, driver_unaware=False)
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
            return damage | _setback(slice_, event.summary(), counts=slice_.operation is not Operation.REPAIR)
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
            if slice_.operation is Operation.CREATE:
                return abandoned | _amend(slice_, operation=Operation.DELETE) | {"state": SliceState.DEACTIVATING}
            going_back = _amend(slice_, operation=Operation.REPAIR, shape=slice_.spec.shape, setbacks=0, suspects={})
            return abandoned | going_back | {"placement": slice_.formed or slice_.placement}
        case events.SliceFailed(reason=reason, preempted=preempted):
            failed = {"state": SliceState.FAILED, "reason": reason, "preempted": preempted, "blocked": None}
            return failed | (_amend(slice_, operation=Operation.GIVE_UP) if slice_.change else {})
        case other:
            raise TypeError(f"The slice fold has no rule for {type(other).__name__}")


_AT_REST: Fields = {"phase": Phase.RESTING, "change": None, "blocked": None}


def _driver(record: Record) -> Driver | None:
    return Driver(record.request_id, record.author) if record.request_id else None


def _begin(slice_: Slice, record: Record, operation: Operation, reason: str) -> Fields:
    return {
        "change": Change(operation, slice_.spec.shape, record.position, record.time, _driver(record)),
        "state": SliceState.REACTIVATING,
        "phase": Phase.WAITING,
        "reason": reason,
        "blocked": None,
        "abandoned": None,
    }


def _amend(slice_: Slice, **fields: Any) -> Fields:
    assert slice_.change
    return {"change": replace(slice_.change, **fields)}


def _new_target(slice_: Slice, record: Record, generation: int, phase: Phase) -> Fields:
    assert slice_.change
    driver = slice_.change.driver
    return _amend(slice_, driver_unaware=driver is None or driver.run != record.author) | {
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
        case Operation.DELETE:
            return {"state": SliceState.INCOMPLETE}
        case Operation.GIVE_UP:
            return _AT_REST
        case Operation.CREATE:
            return {"state": SliceState.PENDING, "phase": Phase.WAITING}
        case _:
            return {"phase": Phase.WAITING}
