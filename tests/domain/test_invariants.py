"""Each check is shown a broken fleet, so that none can pass for being blind."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from slicewright.domain.hardware.parts import find_part
from slicewright.domain.model.inventory.state import Outage
from slicewright.domain.model.slices.state import Phase
from slicewright.domain.views.invariants import check_fabric, check_progress
from tests.support.manifests import WorkloadWorld, gpus, job, queue
from tests.support.world import World

FIRST, SECOND, THIRD, FREE = (f"v5p-p0-c00{index}" for index in range(4))


def edit(world, name, **fields):
    world.fleet.slices[name] = replace(world.fleet.slices[name], **fields)


def edit_vm(world, **fields):
    vms = world.machinery.units[FIRST].vms
    vms[0] = vms[0]._replace(**fields)


def cross_two_circuits(world):
    a, b = world.machinery.units[FIRST].plus_ports, world.machinery.units[SECOND].plus_ports
    a[0], b[0] = b[0], a[0]


def ignore_a_fault(world):
    world.fleet.hardware.faults[FIRST] = Outage(find_part(world.fleet.hardware.pods, FIRST), 1)


@pytest.mark.parametrize(
    ("harm", "invariant", "message"),
    [
        (lambda w: edit(w, "b", held=w.fleet.slices["a"].held), 1, "another slice holds too"),
        (lambda w: w.fleet.hardware.ledger.used.pop(FIRST), 1, "ledger"),
        (lambda w: w.machinery.units[SECOND].plus_ports.update({0: (FIRST, 1)}), 1, "two circuits"),
        (lambda w: edit_vm(w, chips=2**64 - 1), 1, "shares chips"),
        (cross_two_circuits, 2, "2 missing, 2 extra"),
        (ignore_a_fault, 2, "on broken hardware"),
        (lambda w: edit(w, "a", held={FIRST: 2**64 - 1}), 3, "does not hold all"),
        (lambda w: w.machinery.units[THIRD].vms.pop(), 4, "1 missing"),
        (lambda w: edit_vm(w, slice="ghost"), 4, "the log does not have"),
        (lambda w: edit_vm(w, running=False), 4, "whether these VMs run"),
        (lambda w: edit_vm(w, unit=FREE), 5, "does not hold"),
        (lambda w: edit(w, "a", phase=Phase.WAITING), 7, "does not say why"),
    ],
)
def test_harm_is_found(harm, invariant, message):
    world = World(("v5p", 4))
    world.create("a", "v5p", "4x4x8")
    world.create("b", "v5p", "2x2x2")
    harm(world)
    assert any(found.invariant == invariant and message in found.message for found in world.violations())


def test_a_slice_that_changed_while_the_fabric_was_read_is_not_compared():
    world = World(("v5p", 1))
    earlier = world.inventory()
    world.create("s", "v5p", "4x4x4")
    assert list(check_fabric(world.fleet, earlier)) != []
    assert list(check_fabric(world.fleet, earlier, changing={"s"})) == []


def test_a_change_that_makes_no_progress_is_reported():
    world = World(("v5p", 1))
    world.start_create("s", "v5p", "4x4x4")
    minute = timedelta(minutes=1)
    assert list(check_progress(world.fleet, world.now + minute, minute)) == []
    assert [found.invariant for found in check_progress(world.fleet, world.now + 2 * minute, minute)] == [7]


def test_a_node_that_is_booked_twice_is_found(tmp_path):
    world = WorkloadWorld(tmp_path)
    world.apply(*queue("q", 64), job("a", 1, gpus(), "q"), job("b", 1, gpus(), "q"))
    workloads = world.fleet.cluster.workloads
    first, second = workloads
    workloads[second] = replace(workloads[second], admission=workloads[first].admission)
    (found,) = world.violations()
    assert (found.invariant, "for more nvidia.com/gpu than it has" in found.message) == (1, True)
