"""One run. It stands in for the users, the fabric and the workflows, and leaves every decision to `decide`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import cache, partial
from heapq import heappop, heappush
from itertools import count
from math import inf

from ...controllers.decide import Decider, decide, next_due_at
from ...controllers.maintenance import MAINTENANCE, MaintenanceRequest, request_maintenance
from ...controllers.slices.controller import SLICES
from ...controllers.slices.progress import WorkReport, record_work
from ...controllers.slices.requests import create_slice, delete_slice
from ...core.errors import Conflict
from ...core.events import Author, Record
from ...hardware.parts import find_part
from ...hardware.reports import FaultReport
from ...hardware.wiring import circuits_changed
from ...model.fleet import Fleet
from ...model.inventory.events import PartEvent, PodAdded
from ...model.slices.events import SliceDamaged, SliceEvent, SliceRequested
from ...model.slices.spec import ChangeKind
from ...model.slices.state import Phase, Slice, SliceState
from ...model.transaction import Transaction
from .accounts import Accounts
from .arrivals import Job
from .outages import Outage, Streams
from .setups import Setup
from .training import Stage, Training
from .vacancy import Vacancy

OnRecords = Callable[[Sequence[Record]], None]
# Within one instant, endings come first, so that they free their hardware for what begins.
_ENDS, _BREAKS, _REPORTS, _ARRIVES = range(4)
_CONTROLLERS = (MAINTENANCE, SLICES)
"""A simulated fleet has no groups, workloads or queue timeouts."""


class Run:
    def __init__(
        self,
        setup: Setup,
        streams: Streams,
        on_records: OnRecords | None = None,
        on_share: Callable[[float], None] | None = None,
    ) -> None:
        self.accounts = Accounts()
        self._setup = setup
        self._timings = setup.scenario.timings
        self._spec_for = cache(setup.spec_for)
        self._on_records = on_records
        self._on_share = on_share
        self._now = 0.0
        self._numbers = count(1)
        self._agenda: list[tuple[float, int, int, Callable[[], None]]] = []
        self._trainings: dict[str, Training] = {}
        self._wanted_chips = 0
        self._open_faults: Counter[str] = Counter()
        self._reports: list[FaultReport] = []
        self._transaction = Transaction(Fleet(), setup.start, Author("simulation"))
        for pod in setup.pods:
            self._transaction.emit(PodAdded(pod))
        self._vacancy = Vacancy(self.fleet.hardware, self.accounts)
        self._follow(self._transaction.records)
        self._await_job(setup.jobs(streams))
        self._await_outage(setup.outages(streams))

    @property
    def fleet(self) -> Fleet:
        return self._transaction.fleet

    def to_its_end(self) -> Accounts:
        end, reported = self._setup.scenario.seconds, 0.0
        while True:
            due_at = next_due_at(self.fleet, _CONTROLLERS)
            due = (due_at - self._setup.start).total_seconds() if due_at else inf
            listed = self._agenda[0][0] if self._agenda else inf
            if (now := min(due, listed, end)) > self._now:
                self._now = now
                self._vacancy.charge(now, self.fleet.hardware, self._wanted_chips)
            if self._on_share and now - reported >= end / 100:
                self._on_share((reported := now) / end)
            if now >= end:
                return self._close()
            if due < listed:
                self._decide()
            else:
                heappop(self._agenda)[-1]()

    def _close(self) -> Accounts:
        """Close the accounts. Unsaved work counts as done, and an open wait or repair counts for its length so far."""
        accounts = self.accounts
        for training in self._trainings.values():
            training.charge(self._now)
            training.stop(loses_work=False)
            job = training.job
            if not training.was_placed:
                accounts.counts["jobs_waiting"] += 1
                accounts.waits[job.shape.chips].add(self._now - job.at)
            if training.stage is Stage.STARTING:
                accounts.starts.add(self._now - job.at)
            elif training.stage in (Stage.BROKEN, Stage.RESTORING):
                accounts.recoveries.add(self._now - training.broke_at)
        return accounts

    def _at(self, time: float, order: int, action: Callable[[], None]) -> None:
        heappush(self._agenda, (time, order, next(self._numbers), action))

    def _await_job(self, jobs: Iterator[Job]) -> None:
        if job := next(jobs, None):
            self._at(job.at, _ARRIVES, partial(self._arrive, job, jobs))

    def _await_outage(self, outages: Iterator[Outage]) -> None:
        if outage := next(outages, None):
            self._at(outage.at, _BREAKS, partial(self._begin_outage, outage, outages))

    def _arrive(self, job: Job, later: Iterator[Job]) -> None:
        self._await_job(later)
        self.accounts.counts["jobs_submitted"] += 1
        self.accounts.offered_chip_seconds += job.shape.chips * job.seconds
        if (spec := self._spec_for(job.shape)) is None:
            self.accounts.counts["jobs_refused"] += 1
            return
        interval, checkpoint = self._setup.policy.checkpoint_interval, self._timings.checkpoint
        self._request(Training(job, spec, interval, checkpoint, self.accounts, job.seconds, self._now))

    def _request(self, training: Training) -> None:
        name = training.job.name
        self._trainings[name] = training
        records = self._decide(lambda transaction: create_slice(transaction, name, training.spec, self._request_id()))
        if not any(isinstance(record.event, SliceRequested) for record in records):
            self.accounts.counts["jobs_refused"] += 1

    def _begin_outage(self, outage: Outage, later: Iterator[Outage]) -> None:
        self._await_outage(later)
        if outage.is_maintenance:
            self._decide(partial(self._maintain, outage))
            return
        self.accounts.counts["faults"] += 1
        self._change_health(outage.part, +1)
        self._at(self._now + outage.seconds, _ENDS, partial(self._change_health, outage.part, -1))

    def _maintain(self, outage: Outage, transaction: Transaction) -> None:
        request = MaintenanceRequest(action="run", part=outage.part, duration_seconds=outage.seconds)
        try:
            request_maintenance(transaction, request, self._request_id())
        except Conflict:
            self.accounts.counts["maintenance_skipped"] += 1

    def _change_health(self, part: str, faults: int) -> None:
        """Open (+1) or end (-1) a fault on a part, which is down until its last fault ends.

        The changes of one instant are reported together, as the fabric would report them.
        """
        was_down = part in self._open_faults
        self._open_faults[part] += faults
        if not self._open_faults[part]:
            del self._open_faults[part]
        if was_down == (part in self._open_faults):
            return
        hardware = self.fleet.hardware
        cursor = hardware.health_cursor + len(self._reports) + 1
        self._reports.append(FaultReport(cursor, part, find_part(hardware.pods, part).kind, broken=not was_down))
        self._at(self._now, _REPORTS, self._decide_on_reports)

    def _decide_on_reports(self) -> None:
        if self._reports:
            self._decide()

    def _decide(self, decider: Decider | None = None) -> Sequence[Record]:
        transaction = self._transaction = self._transaction.following(self._setup.start + timedelta(seconds=self._now))
        # Taking hardware seldom lets a blocked job in, and a cycle after each placement would slow a run.
        self.fleet.agenda.allocated.clear()
        reports, self._reports = self._reports, []
        decide(transaction, decider, reports, _CONTROLLERS)
        self._follow(transaction.records)
        return transaction.records

    def _request_id(self) -> str:
        return f"request-{next(self._numbers)}"

    def _follow(self, records: Sequence[Record]) -> None:
        if self._on_records:
            self._on_records(records)
        self.accounts.counts["events"] += len(records)
        is_damaged: dict[str, bool] = {}
        for record in records:
            if isinstance(event := record.event, SliceEvent):
                is_damaged[event.name] = is_damaged.get(event.name) or isinstance(event, SliceDamaged)
            elif isinstance(event, PartEvent):
                self._vacancy.note_outages(self.fleet.hardware)
        for name, damaged in is_damaged.items():
            self._follow_slice(self._trainings[name], self.fleet.slices.get(name), damaged)

    def _follow_slice(self, training: Training, slice_: Slice | None, is_damaged: bool) -> None:
        training.charge(self._now)
        training.held_chips = sum(map(int.bit_count, slice_.held.values())) if slice_ else 0
        is_waiting = slice_ is not None and slice_.phase is Phase.WAITING
        wanted_chips = training.job.shape.chips if is_waiting and not training.held_chips else 0
        self._wanted_chips += wanted_chips - training.wanted_chips
        training.wanted_chips = wanted_chips
        if slice_ is None:
            del self._trainings[training.job.name]
            if training.was_placed and training.stage is Stage.STARTING:  # Faults made its creation give up.
                self._at(self._now, _ARRIVES, partial(self._request, training))
        elif slice_.is_active:
            self._run(training, slice_)
        else:
            self._interrupt(training, is_damaged)
            if slice_.has_fabric_work and slice_.generation != training.generation:
                self._begin_fabric_work(training, slice_)

    def _run(self, training: Training, slice_: Slice) -> None:
        is_degraded = slice_.state is SliceState.ACTIVE_DEGRADED
        training.speed = 1 / (1 + self._timings.reroute_slowdown) if is_degraded else 1.0
        if training.stage is Stage.STARTING:
            training.stage = Stage.RUNNING
            self.accounts.starts.add(self._now - training.job.at)
        if training.stage is Stage.RUNNING:
            self._set_timer(training, training.seconds_to_finish(), self._finish)
        elif training.stage is Stage.BROKEN:
            training.stage = Stage.RESTORING
            self._set_timer(training, self._timings.restore, self._resume)

    def _interrupt(self, training: Training, is_damaged: bool) -> None:
        if training.stage is Stage.RUNNING:
            training.stop(loses_work=is_damaged)  # A job that is moved for maintenance has notice, and saves first.
            training.broke_at = self._now
            self.accounts.counts["interruptions"] += 1
        if training.stage in (Stage.RUNNING, Stage.RESTORING):
            training.stage, training.timer = Stage.BROKEN, 0

    def _resume(self, training: Training) -> None:
        training.charge(self._now)
        training.stage = Stage.RUNNING
        self.accounts.recoveries.add(self._now - training.broke_at)
        self._set_timer(training, training.seconds_to_finish(), self._finish)

    def _finish(self, training: Training) -> None:
        training.charge(self._now)
        training.stop(loses_work=False)
        training.stage = Stage.LEAVING
        self.accounts.counts["jobs_finished"] += 1
        self._decide(lambda transaction: delete_slice(transaction, training.job.name, self._request_id()))

    def _begin_fabric_work(self, training: Training, slice_: Slice) -> None:
        training.generation = slice_.generation
        desired = slice_.placement if slice_.phase is Phase.FORMING else None
        seconds = self._fabric_seconds(slice_, is_swap=training.wired is not None)
        if not training.spec.blocks:
            self.accounts.counts["circuits_changed"] += circuits_changed(training.wired, desired)
        training.wired = desired
        if not training.was_placed:
            training.was_placed = True
            self.accounts.waits[training.job.shape.chips].add(self._now - training.job.at)
        report = partial(record_work, name=slice_.name, report=WorkReport(slice_.generation, "done"))
        self._set_timer(training, seconds, lambda _: self._decide(report))

    def _fabric_seconds(self, slice_: Slice, *, is_swap: bool) -> float:
        timings, is_static = self._timings, slice_.spec.blocks is not None
        if slice_.phase is Phase.CLEARING:
            return timings.teardown
        if slice_.change_kind is ChangeKind.REPAIR:
            return (timings.swap_seconds if is_swap else timings.form) * (
                timings.static_recovery_ratio if is_static else 1
            )
        return timings.form * (timings.static_start_ratio if is_static else 1)

    def _set_timer(self, training: Training, seconds: float, action: Callable[[Training], object]) -> None:
        number = training.timer = next(self._numbers)

        def ring() -> None:
            if training.timer == number:
                action(training)

        self._at(self._now + seconds, _ENDS, ring)
