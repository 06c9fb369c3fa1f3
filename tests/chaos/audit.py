"""The checks, made from outside: on the log, the fabric, and what callers were told. Each yields its findings."""

from collections import Counter
from itertools import groupby

from slicewright.adapters.journal import Journal
from slicewright.client.verification import verify
from slicewright.domain.controllers.compute.status import GroupStatus
from slicewright.domain.model.compute.events import OperationRefused
from slicewright.domain.model.fleet import Fleet
from slicewright.domain.model.slices.events import ReconfigurationRequested, RequestRefused, SliceEvent, SliceRequested
from slicewright.domain.scheduling.cycle import waiting_reasons
from slicewright.domain.views.invariants import check_log
from tests.chaos.operations import ENDED, GONE, THERE

NO_ROOM = ("capacity", "fragmentation", "queue")
MANY_REQUESTS = 10
"""Fewer requests of one kind may all be refused by chance."""


def audit(store, fabric, receipts):
    """For a fleet that is at rest."""
    journal = Journal(store)
    records = list(journal.records())
    if broken := [*check_requests(records, receipts), *check_every_position(records, receipts)]:
        return broken  # Such a log may not even fold.
    return [*check_effects(journal, records, receipts), *(each.message for each in verify(journal, fabric).violations)]


def check_requests(records, receipts):
    for request_id, times in Counter(record.request_id for record in records if record.request_id).items():
        if times > 1:
            yield f"request {request_id} took effect {times} times"
    by_position = {record.position: record for record in records}
    for shown in receipts.acknowledged:
        if by_position.get(shown.position) != shown:
            yield f"request {shown.request_id} was acknowledged at position {shown.position}, and is not there now"


def check_every_position(records, receipts):
    """Stops at the first position that is wrong. One append's records share their time and their author."""
    fleet = Fleet()
    for _, append in groupby(records, key=lambda record: (record.time, record.author)):
        asked = accepted(append := list(append), receipts)
        for record in append:
            if record.position != fleet.position + 1:
                yield f"position {fleet.position + 1} is missing"
                return
            fleet.apply([record])
            if shared := _shared_chips(fleet):
                yield f"at position {fleet.position}, chips of {shared} have two owners"
                return
        leaves = {name: fact for record in asked for name, fact in receipts.sent[record.request_id].leaves.items()}
        facts = facts_of(fleet, counting_intent=True)
        if wrong := [
            *(each.message for each in check_log(fleet)),
            *_overdrawn_quota(fleet),
            *(
                f"a request did not make {name} {fact}"
                for name, fact in leaves.items()
                if facts.get(name, GONE) != fact
            ),
        ]:
            yield from (f"at position {fleet.position}, {each}" for each in wrong)
            return


def _overdrawn_quota(fleet):
    """Not one of the product's invariants, since a user may lower a quota that is in use. The mix never does."""
    left, queues = Counter(), fleet.cluster.queues.cluster_queues
    for queue in queues.values():
        for flavor, quotas in (each for group in queue.groups for each in group.flavors.items()):
            left.update({(queue.cohort or queue.name, flavor, name): each.nominal for name, each in quotas.items()})
    for admission in filter(None, (workload.admission for workload in fleet.cluster.workloads.values())):
        for flavor, resource, amount in admission.quota:
            left[queues[admission.cluster_queue].cohort or admission.cluster_queue, flavor, resource] -= amount
    return [f"{cohort} uses more {resource} than its quota" for (cohort, _, resource), rest in left.items() if rest < 0]


def _shared_chips(fleet):
    taken = Counter()
    for slice_ in fleet.slices.values():
        for unit, chips in slice_.held.items():
            if taken[unit] & chips:
                return unit
            taken[unit] |= chips
    return None


def check_effects(journal, records, receipts):
    """The fleet is what the last accepted request for each thing asked for. One that failed left it as it was."""
    wanted, fleet = {}, journal.current()
    for record in accepted(records, receipts):
        leaves = receipts.sent[record.request_id].leaves
        if (
            isinstance(record.event, SliceEvent)
            and GONE not in leaves.values()
            and journal.request_status(record).failure
        ):
            slice_ = fleet.slices.get(record.event.name)
            if slice_ is None or slice_.state != "FAILED":
                continue
            leaves = dict.fromkeys(leaves)  # It may have broken down in either shape.
        wanted |= leaves
    facts = facts_of(fleet)
    for name in sorted(wanted.keys() | facts.keys()):
        asked, found = wanted.get(name, GONE), facts.get(name, GONE)
        if asked not in (None, found) and not name.startswith(ENDED):
            yield f"{name} is {found}, but the last accepted request left it {asked}"


def outcomes_of_changes(journal, records, receipts):
    """A failure that is reported breaks no promise, so a product that always failed would pass the other checks."""
    outcomes = Counter()
    for record in accepted(records, receipts):
        if isinstance(record.event, SliceRequested | ReconfigurationRequested):
            request_status = journal.request_status(record)
            was_deleted = request_status.failure and "was deleted before" in request_status.failure.message
            ending = "failed" if request_status.failure else "succeeded"
            outcomes["overtaken or still queued" if was_deleted or not request_status.ended else ending] += 1
    return outcomes


def check_some_were_accepted(records, receipts):
    """A refusal breaks no promise either, so a product that refused one kind of request would pass the rest."""
    sent = Counter(operation.workflow for operation in receipts.sent.values())
    taken = {receipts.sent[record.request_id].workflow for record in accepted(records, receipts)}
    for workflow, count in sent.items():
        if count >= MANY_REQUESTS and workflow not in taken:
            yield f"none of the {count} {workflow} requests was accepted"


def accepted(records, receipts):
    ours = (record for record in records if record.request_id in receipts.sent)
    return [record for record in ours if not isinstance(record.event, RequestRefused | OperationRefused)]


def facts_of(fleet, *, counting_intent=False):
    """With `counting_intent`, what is on its way out is gone already."""
    facts = {}
    for key, workload in fleet.cluster.workloads.items():
        fate = workload.fate if workload.state == "STOPPING" else None
        if not (counting_intent and fate == "deleted"):
            facts[f"workload {key}"] = THERE
        if workload.state in ("FINISHED", "FAILED") or fate not in (None, "requeued"):
            facts[f"{ENDED} {key}"] = THERE
    for name, slice_ in fleet.slices.items():
        if not slice_.spec.owner and not (counting_intent and slice_.change_kind == "delete"):
            facts[f"slice {name}"] = "x".join(map(str, slice_.wanted_shape.dims))
    for group in fleet.compute.groups.values():
        if not (counting_intent and group.deleting):
            facts[f"size of {group.ref.name}"] = group.size
            facts[f"template of {group.ref.name}"] = group.config.goal.base.template.name
    return facts


def check_settled(fleet, watermark):
    """Nothing is in a passing state, unless it waits for capacity and says so. All faults must have been mended."""
    if fleet.hardware.health_cursor < watermark.health_cursor or fleet.hardware.faults:
        yield "the log is behind the fabric's health"
    waiting = waiting_reasons(fleet)
    for name, slice_ in fleet.slices.items():
        if slice_.change and (name not in waiting or waiting[name].waiting_for == "health"):
            yield f"{name} is still {slice_.state}"
    for group in fleet.compute.groups.values():
        status = GroupStatus(fleet, group)
        if not (status.is_stable and status.is_reached) and group.stall_kind not in NO_ROOM:
            yield f"the group {group.ref.name} is still changing"
    for key, workload in fleet.cluster.workloads.items():
        if workload.state in ("STARTING", "STOPPING") or (workload.state == "PENDING" and not workload.waiting_for):
            yield f"{key} is still {workload.state}"


def check_empty(fleet, inventory):
    if left := [*fleet.slices, *fleet.compute.groups, *fleet.cluster.workloads, *fleet.hardware.ledger.used]:
        yield f"the log still has {left}"
    if inventory.circuits or inventory.vms:
        yield f"the fabric still holds {len(inventory.circuits)} circuits and {len(inventory.vms)} VMs"
