"""A decision looks only at what events have affected, and comes to what a look at everything would."""

from dataclasses import replace
from datetime import timedelta

import pytest

from slicewright.domain.controllers.compute import controller as groups
from slicewright.domain.controllers.decide import next_due_at
from slicewright.domain.controllers.slices.inputs import SliceRequest
from slicewright.domain.controllers.slices.requests import request_resume
from slicewright.domain.controllers.slices.wakeups import MAX_STARTING
from slicewright.domain.controllers.wakeups import pending_work
from slicewright.domain.scheduling import cycle
from tests.support.groups import CHECKED, GroupWorld
from tests.support.manifests import WorkloadWorld, obj, tpus


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(GroupWorld, "checks_the_agenda", True)
    return GroupWorld("v6e", ("tpu7x", 2))


def looks_during(world, monkeypatch, action):
    """The groups and the pending slices that the controllers look at."""
    seen, converge, find_place = [], groups.converge, cycle.find_place
    with monkeypatch.context() as patch:
        patch.setattr(world, "checks_the_agenda", False)
        patch.setattr(groups, "converge", lambda each: seen.append(each.ref.name) or converge(each))
        patch.setattr(cycle, "find_place", lambda *given: seen.append(given[1].slice.name) or find_place(*given))
        action()
    return set(seen)


def test_a_settled_group_and_a_blocked_repair_are_left_alone_until_something_concerns_them(world, monkeypatch):
    world.group(3)
    world.create("stuck", "tpu7x", "4x4x8")
    world.break_("tpu7x-p0-c000-h00")
    world.settle()
    world.write()
    assert (
        looks_during(world, monkeypatch, lambda: (world.create("other", "v6e", "4x4"), world.delete("other"))) == set()
    )

    world.fleet = replace(world.fleet)  # A worker that starts from a snapshot looks at everything, once.
    assert looks_during(world, monkeypatch, world.write) == {"g", "stuck"}
    assert looks_during(world, monkeypatch, world.write) == set()

    world.mend("tpu7x-p0-c000-h00")
    assert looks_during(world, monkeypatch, world.settle) == {"stuck"}
    assert world.get("stuck").state == "ACTIVE"


def test_a_group_comes_back_when_its_deadline_passes(world, monkeypatch):
    world.group(2, updatePolicy={"minReadySec": 60}, **CHECKED)
    world.write()
    assert looks_during(world, monkeypatch, lambda: world.wait(59)) == set()
    assert (next_due_at(world.fleet) - world.now).total_seconds() == 1
    world.wait(1)
    assert world.fleet.compute.groups.popitem()[1].settled


def test_a_bulk_group_comes_back_when_its_accelerator_has_room(world, monkeypatch):
    world.create("whole", "v6e", "16x16")
    world.group(2, targetSizePolicy={"mode": "BULK"})
    world.write()
    assert looks_during(world, monkeypatch, lambda: world.create("elsewhere", "tpu7x", "4x4x4")) == set()
    world.delete("whole")
    assert len(world.inventory().vms) == 16 + 2


def test_maintenance_starts_once_its_part_is_empty_and_ends_on_time(world):
    for name in "ab":
        world.create(name, "tpu7x", "4x4x4")
    world.maintain("run", "tpu7x-p0-c000", duration_seconds=30)
    world.settle()
    assert world.fleet.hardware.maintenance["tpu7x-p0-c000"].state == "DUE"
    world.delete("b")
    assert world.fleet.hardware.maintenance["tpu7x-p0-c000"].state == "RUNNING"
    world.wait(30)
    assert world.fleet.hardware.maintenance == {}


def test_a_large_apply_asks_for_few_workflows_at_a_time_and_for_every_repair(tmp_path):
    world = WorkloadWorld(tmp_path, ("tpu7x", 2), "v6e")
    world.create("train", "tpu7x", "4x4x4")
    world.apply(
        obj("Deployment", "d", {"replicas": 40, "template": tpus("2x2", accelerator="tpu-v6e-slice")}), settle=False
    )
    world.break_("tpu7x-p0-c000-h00")
    world.write()

    def wanted():
        return [work.slice for work in pending_work(world.fleet, world.now, timedelta(hours=1)) if not work.driver]

    first = wanted()
    assert (len(first), "train" in first) == (MAX_STARTING + 1, True)
    for name in first:
        world.ask(request_resume, SliceRequest(name=name))
    assert len(set(wanted()) - set(first)) == MAX_STARTING
