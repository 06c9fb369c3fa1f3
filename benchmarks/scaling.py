"""Whether the cost of a decision follows the change, and not the size of the fleet. All of it is in memory."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from benchmarks.long_log import START
from benchmarks.measuring import Cost, medians, report
from slicewright.domain.controllers.compute.inputs import ComputeCall
from slicewright.domain.controllers.compute.requests import decide_call
from slicewright.domain.controllers.decide import decide, next_due_at
from slicewright.domain.controllers.maintenance import MaintenanceRequest, request_maintenance
from slicewright.domain.controllers.slices.inputs import CreateRequest, SliceRequest
from slicewright.domain.controllers.slices.progress import WorkReport, record_work
from slicewright.domain.controllers.slices.requests import request_create, request_delete, request_resume
from slicewright.domain.controllers.wakeups import pending_work
from slicewright.domain.core.events import Author
from slicewright.domain.hardware.parts import PartKind
from slicewright.domain.hardware.pods import PodGroup, build_pods
from slicewright.domain.hardware.reports import FaultReport, HealthReport
from slicewright.domain.model.compute.refs import Kind
from slicewright.domain.model.fleet import Fleet
from slicewright.domain.model.inventory.events import PodAdded
from slicewright.domain.model.transaction import Transaction

WAVE_SLICES = 500


class Writer:
    """This decides as a worker does: on a copy of the fleet, and with a look for work that is due or has no driver."""

    def __init__(self, *pods: PodGroup) -> None:
        self.fleet = Fleet()
        self.write(lambda transaction: [transaction.emit(PodAdded(pod)) for pod in build_pods(pods)])

    def write(self, decider: Callable[[Transaction], Any] | None = None, reports: Sequence[HealthReport] = ()) -> None:
        transaction = Transaction(self.fleet, START, Author("bench"))
        decide(transaction, decider, reports)
        self.fleet = transaction.fleet
        next_due_at(self.fleet)
        pending_work(self.fleet, START, timedelta(seconds=2))

    def finish_fabric_work(self) -> None:
        while wave := [each for each in self.fleet.slices_needing_drivers() if each.has_fabric_work][:WAVE_SLICES]:
            self.write(partial(_record_all, reports={each.name: WorkReport(each.generation, "done") for each in wave}))

    def create(self, name: str, accelerator: str, topology: str) -> None:
        request = CreateRequest.of(name=name, accelerator=accelerator, topology=topology)
        self.write(lambda transaction: request_create(transaction, request, name))
        self.finish_fabric_work()
        assert self.fleet.slices[name].is_active

    def create_group(self, size: int) -> None:
        template = {"properties": {"machineType": "tpu7x-standard-4t"}}
        for kind, body in ((Kind.TEMPLATE, template), (Kind.GROUP, {"instanceTemplate": "g", "targetSize": size})):
            call = ComputeCall.of(verb="insert", kind=kind, name="g", body=body)
            self.write(partial(decide_call, call=call, request_id=kind))
        self.finish_fabric_work()
        assert [(group.settled, len(group.instances)) for group in self.fleet.compute.groups.values()] == [(True, size)]


def settled_vms() -> None:
    def idle_decision(size: int) -> Callable[[], Cost]:
        writer = Writer(PodGroup(accelerator="tpu7x"))
        writer.create_group(size)
        return _timed(writer.write, times=20_000)

    _compare("A decision with nothing to do beside 1,000 settled VMs, over 100", idle_decision, 1_000, 100, 1.5)


def blocked() -> None:
    for what in ("repairs", "drains"):
        title = f"A create and a delete on v6e beside 144 blocked {what} on tpu7x, over 14"
        _compare(title, partial(_beside_blocked, what), 144, 14, 2)


def large_group() -> None:
    def creation(size: int) -> Callable[[], Cost]:
        return _timed(lambda: Writer(PodGroup(accelerator="tpu7x", count=2)).create_group(size), times=1)

    _compare("Creating a group of 4,000 VMs, over 400", creation, 4_000, 400, 15)


def _beside_blocked(what: str, count: int) -> Callable[[], Cost]:
    writer = Writer(PodGroup(accelerator="tpu7x", cubes=count), PodGroup(accelerator="v6e"))
    cubes = writer.fleet.hardware.pods["tpu7x-p0"].units
    for cube in cubes:
        writer.create(cube, "tpu7x", "4x4x4")
    if what == "repairs":
        writer.write(reports=[FaultReport(at, f"{cube}-h00", PartKind.HOST, True) for at, cube in enumerate(cubes, 1)])
        writer.write(lambda transaction: [request_resume(transaction, SliceRequest(name=c), c) for c in cubes])
    else:
        drains = [MaintenanceRequest(action="drain", part=cube) for cube in cubes]
        writer.write(lambda transaction: [request_maintenance(transaction, each, each.part) for each in drains])
    assert sum(slice_.blocked is not None for slice_ in writer.fleet.slices.values()) == count

    def unrelated() -> None:
        writer.create("other", "v6e", "4x4")
        writer.write(lambda transaction: request_delete(transaction, SliceRequest(name="other"), "delete"))
        writer.finish_fabric_work()

    return _timed(unrelated, times=300)


def _record_all(transaction: Transaction, reports: dict[str, WorkReport]) -> None:
    for name, work in reports.items():
        record_work(transaction, name, work)


def _timed(action: Callable[[], None], *, times: int) -> Callable[[], Cost]:
    def run() -> Cost:
        started = time.process_time()
        for _ in range(times):
            action()
        return Cost((time.process_time() - started) / times, 0)

    return run


def _compare(title: str, side: Callable[[int], Callable[[], Cost]], large: int, small: int, at_most: float) -> None:
    ours, baseline = medians(side(large), side(small))
    report(title, ours.seconds * 1e3, baseline.seconds * 1e3, "CPU-ms", at_most=at_most)
