"""A quarantined slice may be at work, so its owner leaves it alone until a user decides."""

import pytest

from tests.domain.test_recovery import restore
from tests.support.groups import SLICE, GroupWorld
from tests.support.manifests import TPU, WorkloadWorld, job, queue, tpus


def move_behind_the_logs_back(world, host):
    """Return the name of the slice that was repaired after the backup, and that is quarantined now."""
    backup = world.fleet
    world.break_(host)
    world.settle()
    (quarantined,) = restore(world, backup).quarantined
    assert quarantined.owner
    return quarantined.name


def vms_of(world, name):
    return [vm for vm in world.inventory().vms if vm.slice == name and vm.running]


def group_of(world):
    (group,) = world.fleet.compute.groups.values()
    return group


@pytest.mark.parametrize(("size", "fields"), [(1, {}), (4, SLICE)], ids=["single-host", "multi-host"])
def test_a_group_says_so_and_replaces_the_slice_once_a_user_has_deleted_it(size, fields):
    world = GroupWorld()
    world.group(size, **fields)
    name = move_behind_the_logs_back(world, "v6e-p0-h00")
    running = vms_of(world, name)
    world.wait(3_600)
    assert len(running) == size
    assert vms_of(world, name) == running
    assert f"a quarantine holds {name}" in group_of(world).stall

    world.delete(name)
    world.wait(1)

    assert group_of(world).settled
    assert sorted(vm.name for vm in world.inventory().vms) == sorted(vm.name for vm in running)
    assert vms_of(world, name) == []


def test_an_update_and_a_resize_go_round_it_and_only_a_deletion_takes_it():
    world = GroupWorld()
    world.group(1)
    name = move_behind_the_logs_back(world, "v6e-p0-h00")
    running = vms_of(world, name)
    world.call("resize", size=3)
    world.update("v2", max_surge=1, max_unavailable=2)
    assert sorted(vm.version.template.name for vm in group_of(world).instances.values()) == ["v1", "v2", "v2"]
    for size in (1, 0):
        world.call("resize", size=size)
        assert world.inventory().vms == running
    world.call("delete")
    assert (world.fleet.compute.groups, world.inventory().vms) == ({}, [])


def test_a_workload_is_neither_restarted_nor_preempted_until_a_user_deletes_the_slice(tmp_path):
    world = WorkloadWorld(tmp_path, ("tpu7x", 3))
    world.apply(*queue("q", 64, TPU, "plain", preemption={"withinClusterQueue": "LowerPriority"}))
    world.apply(job("low", 16, tpus("4x4x4"), "q", "low"))
    name = move_behind_the_logs_back(world, "tpu7x-p0-c000-h00")
    running = vms_of(world, name)
    world.apply(job("high", 16, tpus("4x4x4"), "q", "high"))
    assert (len(running), vms_of(world, name), world.running()) == (16, running, set())
    assert f"a quarantine holds {name}" in world.workload("low").reason

    world.delete(name)
    assert world.running() == {"high"}
    world.end("high")
    assert world.running() == {"low"}


def test_owners_finish_the_deletions_that_a_restored_log_was_in_the_middle_of(tmp_path):
    groups, workloads = GroupWorld(), WorkloadWorld(tmp_path, ("tpu7x", 1))
    groups.group(2)
    groups.call("resize", size=1, settle=False)
    workloads.apply(job("j", 1, tpus("2x2x1")))
    workloads.apply(job("j", 1, tpus("2x2x1")), action="delete", settle=False)
    for world in (groups, workloads):
        backup = world.fleet
        world.settle()
        world.create("later", *(("v6e", "2x2") if world is groups else ("tpu7x", "2x2x1")))
        assert len(restore(world, backup).lost) == 1
        world.settle()
    assert (len(group_of(groups).instances), group_of(groups).settled) == (1, True)
    assert workloads.fleet.cluster.workloads == {}


def test_an_owner_that_may_have_replaced_its_lost_slices_waits_for_the_successors_to_go(tmp_path):
    groups, workloads = GroupWorld(), WorkloadWorld(tmp_path, ("tpu7x", 2))
    groups.group(2)
    workloads.apply(job("j", 1, tpus("2x2x1")))
    backups = groups.fleet, workloads.fleet
    groups.update("v2")
    for action in ("delete", "apply"):
        workloads.apply(job("j", 1, tpus("2x2x1")), action=action)
    for world, backup, owner in zip((groups, workloads), backups, ("group g", "workload j"), strict=True):
        running = world.inventory().vms
        quarantined = restore(world, backup).quarantined
        world.wait(3_600)
        assert [each.owner for each in quarantined] == [owner] * len(running)
        for each in quarantined:
            assert set(world.inventory().vms) <= set(running)
            world.delete(each.name)
        world.wait(1)
        assert len(world.inventory().vms) == len(running)
        assert not any(slice_.quarantined for slice_ in world.fleet.slices.values())
    assert (group_of(groups).settled, workloads.running()) == (True, {"j"})
