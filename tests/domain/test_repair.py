import pytest

from slicewright.domain.core.errors import Conflict, OperationFailed
from slicewright.domain.views.slices import view_vms
from tests.support.world import World


def after_fault(world, name, *parts):
    world.break_(*parts)
    world.settle()
    return world.get(name)


def test_a_swap_replaces_only_the_failed_cubes_and_keeps_the_survivors_ranks():
    world = World(("v5p", 6))
    before = world.create("s", "v5p", "4x8x8")
    after = after_fault(world, "s", before.hosts[17], before.cubes[3])
    assert after.state == "ACTIVE"
    assert after.cubes == [before.cubes[0], "v5p-p0-c004", before.cubes[2], "v5p-p0-c005"]
    assert (after.hosts[:16], after.hosts[32:48]) == (before.hosts[:16], before.hosts[32:48])


@pytest.mark.parametrize("shape", [("v5p", "2x2x4"), ("v6e", "4x8")])
def test_a_sub_slice_or_2d_slice_moves_whole(shape):
    world = World(("v5p", 1), "v6e")
    before = world.create("s", *shape)
    after = after_fault(world, "s", before.hosts[0])
    assert after.state == "ACTIVE"
    assert not set(before.hosts) & set(after.hosts)


def test_a_hosts_fault_takes_down_all_of_its_vms():
    world = World("v5e")
    made = [world.create(f"s{index}", "v5e", "1x1", repair="none") for index in range(9)]
    after_fault(world, "s0", made[0].hosts[0])
    assert [world.get(slice_.name).state for slice_ in made] == ["FAILED"] * 8 + ["ACTIVE"]


def test_a_link_fault_hits_only_the_slice_that_uses_the_link():
    world = World(("v5p", 1))
    for name in "ab":
        world.create(name, "v5p", "2x4x4", repair="none")
    between_them, optical, inside_b = "v5p-p0-c000-l16x", "v5p-p0-c000-s00p", "v5p-p0-c000-l32x"
    assert after_fault(world, "b", between_them, optical).state == "ACTIVE"
    assert after_fault(world, "b", inside_b).state == "FAILED"
    assert world.get("a").state == "ACTIVE"
    assert {vm.status for vm in view_vms(world.fleet.slices["b"])} == {"RUNNING"}


def test_an_optical_link_fault_costs_a_super_slice_its_cube():
    world = World(("v5p", 2))
    world.create("s", "v5p", "4x4x4")
    assert after_fault(world, "s", "v5p-p0-c000-s47m").cubes == ["v5p-p0-c001"]


def test_reform_tears_down_first_and_may_change_pod():
    world = World(("v5p", 2, 2))
    before = world.create("s", "v5p", "4x4x8", repair="reform")
    world.break_(before.hosts[0])
    world.write()
    world.drive("s")
    assert world.inventory().circuits == world.inventory().vms == []
    after = after_fault(world, "s")
    assert (after.state, after.pod) == ("ACTIVE", "v5p-p1")


def test_the_policy_none_leaves_it_failed_until_someone_asks_for_a_repair():
    world = World(("v5p", 2))
    before = world.create("s", "v5p", "4x4x4", repair="none")
    world.break_(before.hosts[3])
    world.mend(before.hosts[3])
    failed = after_fault(world, "s", before.hosts[4])
    assert (failed.state, failed.hosts) == ("FAILED", before.hosts)
    assert [vm.rank for vm in view_vms(world.fleet.slices["s"]) if vm.status == "TERMINATED"] == [3, 4]
    assert world.finish(world.start_repair("s")).cubes == ["v5p-p0-c001"]


def test_a_fault_that_cleared_unseen_still_restarts_the_slice_in_place():
    world = World(("v5p", 2))
    before = world.create("s", "v5p", "4x4x4")
    world.break_(before.hosts[0])
    world.mend(before.hosts[0])
    after = after_fault(world, "s")
    assert after.hosts == before.hosts
    assert after.generation > before.generation
    assert [vm.running for vm in world.inventory().vms] == [True] * 16


def test_a_repair_outlasts_any_number_of_faults_on_its_spares():
    world = World(("v5p", 8))
    world.create("s", "v5p", "4x4x4")
    for _ in range(7):
        world.break_(world.get("s").hosts[0])
        world.write()
    after = after_fault(world, "s")
    assert (after.state, after.cubes) == ("ACTIVE", ["v5p-p0-c007"])


def test_a_swap_waits_when_its_own_pod_has_no_spare_and_goes_on_when_the_host_returns():
    world = World(("v5p", 2, 2))
    before = world.create("s", "v5p", "4x4x8")
    waiting = after_fault(world, "s", before.hosts[0])
    assert (waiting.state, waiting.waiting_for) == ("REACTIVATING", "health")
    assert "waiting for spare capacity" in waiting.reason
    assert "a swap stays there, and v5p-p0 has 1 cube of its own and 0 spare" in waiting.reason
    assert waiting.reason.endswith("It could shrink to 4x4x4.")
    world.mend(before.hosts[0])
    assert (after_fault(world, "s").state, world.get("s").hosts) == ("ACTIVE", before.hosts)


def test_a_repair_that_needs_one_spare_passes_one_that_needs_two():
    world = World(("v5p", 4))
    large, small = world.create("large", "v5p", "4x4x8"), world.create("small", "v5p", "4x4x4")
    assert after_fault(world, "large", *large.cubes).state == "REACTIVATING"
    assert after_fault(world, "small", *small.cubes).state == "ACTIVE"


def test_a_repair_whose_preflights_keep_failing_ends_failed_and_empty_and_can_be_tried_again():
    world = World(("v5p", 6))
    world.break_(world.create("s", "v5p", "4x4x4").hosts[0])
    world.write()
    for _ in range(3):
        world.reject_preflight("s")
    failed = after_fault(world, "s")
    assert (failed.state, failed.cubes) == ("FAILED", [])
    assert "3 attempts" in failed.reason
    assert world.finish(world.start_repair("s")).state == "ACTIVE"


def test_a_switch_fault_degrades_only_the_pods_optically_wired_slices_until_the_last_one_clears():
    world = World(("v5p", 2, 2))
    before = world.create("wired", "v5p", "4x4x4")
    world.create("sub", "v5p", "2x2x2")
    world.create("elsewhere", "v5p", "4x4x8")
    degraded = after_fault(world, "wired", "v5p-p0-s01", "v5p-p0-s02")
    assert (degraded.state, degraded.generation) == ("ACTIVE_DEGRADED", before.generation)
    assert world.get("sub").state == world.get("elsewhere").state == "ACTIVE"
    world.mend("v5p-p0-s01")
    assert after_fault(world, "wired").reason.endswith("failed switch v5p-p0-s02")
    world.mend("v5p-p0-s02")
    assert after_fault(world, "wired") == before


def test_a_preempted_slice_stays_failed():
    world = World(("v5p", 2))
    before = world.create("s", "v5p", "4x4x4", spot=True)
    world.preempt("s")
    assert after_fault(world, "s", before.hosts[0]).state == "FAILED"
    assert {vm.status for vm in view_vms(world.fleet.slices["s"])} == {"TERMINATED"}
    with pytest.raises(Conflict, match="preempted"):
        world.finish(world.start_repair("s"))


def test_a_preemption_in_mid_change_leaves_no_vm_running():
    world = World(("v5p", 2))
    world.create("s", "v5p", "4x4x4", spot=True)
    growing = world.start_reconfigure("s", "4x4x8")
    world.preempt("s")
    with pytest.raises(OperationFailed, match="preempted"):
        world.finish(growing)
    assert world.get("s").state == "FAILED"
    assert world.inventory().vms == []
