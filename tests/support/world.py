"""The domain and the fabric's rules in memory, with no Temporal, storage or clock."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from slicewright.activities.fabric_commands import FabricCommands
from slicewright.adapters.fabric.machinery import Machinery
from slicewright.adapters.fabric.protocol import FabricRefusal, PreflightRejection
from slicewright.domain.controllers.decide import CONTROLLERS, decide, next_due_at
from slicewright.domain.controllers.kubernetes.controller import WORKLOADS
from slicewright.domain.controllers.maintenance import MaintenanceRequest, request_maintenance
from slicewright.domain.controllers.slices import requests
from slicewright.domain.controllers.slices.inputs import CreateRequest, ReconfigureRequest, RepairRequest, SliceRequest
from slicewright.domain.controllers.slices.progress import WorkReport, record_work
from slicewright.domain.core.events import Author
from slicewright.domain.hardware.parts import find_part
from slicewright.domain.hardware.pods import PodGroup, build_pods
from slicewright.domain.hardware.reports import FabricInventory, FabricWatermark, FaultReport, PreemptionReport
from slicewright.domain.model.compute.config import Reservation
from slicewright.domain.model.compute.events import ReservationAdded
from slicewright.domain.model.fleet import Fleet
from slicewright.domain.model.inventory.events import PodAdded
from slicewright.domain.model.slices.desired_state import desired_state_of
from slicewright.domain.model.transaction import Transaction
from slicewright.domain.views.invariants import check_fabric, check_log
from slicewright.domain.views.slice_requests import request_status
from slicewright.domain.views.slices import view_slices

RESERVATIONS = (Reservation("managed", "managed"), Reservation("all", "all-capacity"))


def pods(*groups):
    """Each group is an accelerator, or a tuple of an accelerator, its cubes and a count."""
    as_tuples = (group if isinstance(group, tuple) else (group,) for group in groups)
    fields = ("accelerator", "cubes", "count")
    return build_pods(PodGroup.parse(dict(zip(fields, group, strict=False))) for group in as_tuples)


def commands_for(desired):
    """The fabric's commands, in the order in which a worker sends them."""
    sent = []

    class Recorder:
        def __getattr__(self, command):
            async def send(_):
                sent.append(command)

            return send

    with suppress(StopIteration):  # Nothing in it waits, so it needs no event loop.
        FabricCommands(Recorder()).reach(desired).send(None)
    return sent


class World:
    controllers = CONTROLLERS
    checks_the_agenda = bool(os.getenv("CHECK_AGENDA"))
    """Each decision is then made twice. `make test-slow` asks for that, and so do the tests in `test_agenda.py`."""

    def __init__(self, *groups):
        self.fleet = Fleet()
        self.records = []
        self.machinery = Machinery()
        self.reports = []
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self._request_numbers = count()
        self.write(lambda transaction: [transaction.emit(PodAdded(pod)) for pod in pods(*groups)])
        self.write(lambda transaction: [transaction.emit(ReservationAdded(each)) for each in RESERVATIONS])

    def write(self, decider=None):
        transaction = Transaction(self.fleet, self.now, Author("test", "run"))
        decide(transaction, decider, self.reports[self.fleet.hardware.health_cursor :], self.controllers)
        if self.checks_the_agenda:
            # A fleet that is built anew has everything on its agenda, and must come to the same decision.
            exhaustive = Transaction(replace(self.fleet), self.now, transaction.author)
            decide(exhaustive, decider, self.reports[self.fleet.hardware.health_cursor :], self.controllers)
            assert transaction.records == exhaustive.records
            assert next_due_at(transaction.fleet) == next_due_at(replace(transaction.fleet))
        self.fleet = transaction.fleet
        self.records += transaction.records

    def ask(self, decider, request):
        request_id = f"request-{next(self._request_numbers)}"
        self.write(lambda transaction: decider(transaction, request, request_id))
        return next(record for record in reversed(self.records) if record.request_id == request_id)

    def start_create(self, name, accelerator, topology=None, **options):
        request = CreateRequest.of(name=name, accelerator=accelerator, topology=topology, **options)
        return self.ask(requests.request_create, request)

    def start_reconfigure(self, name, topology=None, twisted=None):
        request = ReconfigureRequest.of(name=name, topology=topology, twisted=twisted)
        return self.ask(requests.request_reconfigure, request)

    def start_repair(self, name):
        return self.ask(requests.request_repair, RepairRequest(name=name))

    def start_delete(self, name):
        return self.ask(requests.request_delete, SliceRequest(name=name))

    def cancel(self, request):
        self.write(lambda transaction: requests.withdraw(transaction, request.event.subject, request.position))

    def create(self, name, *shape, **options):
        return self.finish(self.start_create(name, *shape, **options))

    def reconfigure(self, name, topology=None, twisted=None):
        return self.finish(self.start_reconfigure(name, topology, twisted))

    def delete(self, name):
        return self.finish(self.start_delete(name))

    def maintain(self, action, part, **fields):
        self.ask(request_maintenance, MaintenanceRequest.of(action=action, part=part, **fields))

    def request_status(self, request):
        return request_status(
            request, [record for record in self.records if record.event.subject == request.event.subject]
        )

    def finish(self, request):
        """Settle, and return the slice or raise the request's error."""
        self.settle()
        outcome = self.request_status(request)
        if outcome.failure:
            raise outcome.failure.as_error()
        return view_slices(self.fleet, [outcome.slice])[0]

    def get(self, name):
        return view_slices(self.fleet, [self.fleet.slices[name]])[0]

    def break_(self, *ids):
        for part in (find_part(self.fleet.hardware.sites, each) for each in ids):
            if part.id not in self.machinery.faults:
                self.machinery.break_part(part)
                self.reports.append(FaultReport(len(self.reports) + 1, part.id, part.kind, broken=True))

    def mend(self, *ids):
        for part in filter(None, [self.machinery.faults.get(each) for each in ids]):
            self.machinery.mend_part(part)
            self.reports.append(FaultReport(len(self.reports) + 1, part.id, part.kind, broken=False))

    def preempt(self, name):
        if (generation := self.machinery.preempt(name)) is not None:
            self.reports.append(PreemptionReport(len(self.reports) + 1, name, generation))

    def pass_time(self, seconds):
        self.now += timedelta(seconds=seconds)

    def wait(self, seconds):
        self.pass_time(seconds)
        self.settle()

    def send(self, command, desired, **options):
        """Return the report of a refusal, if there is one."""
        try:
            getattr(self.machinery, command)(desired, **options)
        except PreflightRejection as rejection:
            return WorkReport(desired.generation, "preflight-failed", str(rejection), rejection.units)
        except FabricRefusal as refusal:
            return WorkReport(desired.generation, "fabric-failed", str(refusal))
        return None

    def report(self, name, report):
        self.write(lambda transaction: record_work(transaction, name, report))

    def reject_preflight(self, name):
        desired = desired_state_of(self.fleet.slices[name])
        self.report(name, WorkReport(desired.generation, "preflight-failed", "a test failed", desired.units[:1]))

    def drive(self, name):
        desired = desired_state_of(self.fleet.slices[name])
        refusals = filter(None, (self.send(command, desired) for command in commands_for(desired)))
        self.report(name, next(refusals, WorkReport(desired.generation, "done")))

    def settle(self):
        self.write()
        for _ in range(5_000):
            busy = next((slice_ for slice_ in self.fleet.slices.values() if slice_.has_fabric_work), None)
            if busy is not None:
                self.drive(busy.name)
            elif WORKLOADS.next_due_at(self.fleet):
                self.write()
            else:
                assert self.violations() == []
                return
        raise AssertionError(f"the fleet does not settle: {busy.name} is {busy.state}, and {busy.reason}")

    def inventory(self):
        seen = [
            stamp
            for unit in self.machinery.units.values()
            for stamp in (unit.port_generation, *unit.chips_by_generation)
        ]
        return FabricInventory(
            FabricWatermark(len(self.reports), max(seen, default=0)),
            list(self.machinery.circuits()),
            list(self.machinery.vms()),
        )

    def circuits(self, name):
        return {circuit for circuit in self.machinery.circuits() if circuit.slice == name}

    def violations(self):
        return [*check_log(self.fleet), *check_fabric(self.fleet, self.inventory())]
