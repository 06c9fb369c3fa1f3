"""What Temporal's UI says of repairs and waves."""

from datetime import timedelta

import pytest

from slicewright.activities.conventions import as_summary
from slicewright.domain.controllers.wakeups import pending_work
from tests.support.groups import SLICE, SPOT, GroupWorld
from tests.support.world import World


def summaries(world):
    world.write()
    return [work.summary for work in pending_work(world.fleet, world.now, timedelta(0))]


def test_a_reform_names_the_cubes_that_it_had_before_its_teardown():
    world = World(("v5p", 3))
    world.create("s", "v5p", "4x4x8", repair="reform")
    world.break_("v5p-p0-c000-h03")
    assert summaries(world) == ["Repair s: v5p-p0-c000-h03 failed"]
    world.drive("s")
    assert summaries(world) == ["Repair s: v5p-p0-c000-h03 failed; first plan: v5p-p0-c002 in place of v5p-p0-c000"]


def test_a_move_off_a_drained_cube_blames_no_fault():
    world = World(("v5p", 2))
    world.create("s", "v5p", "4x4x4")
    world.maintain("drain", "v5p-p0-c000")
    assert summaries(world) == ["Repair s: moving off v5p-p0-c000; first plan: v5p-p0-c001 in place of v5p-p0-c000"]


def test_a_repair_after_a_fault_that_has_cleared_stays_where_it_is():
    world = World(("v5p", 1))
    world.create("s", "v5p", "4x4x4")
    world.break_("v5p-p0-c000-h00")
    world.mend("v5p-p0-c000-h00")
    assert summaries(world) == ["Repair s: v5p-p0-c000-h00 failed; first plan: it stays on its hardware"]


@pytest.mark.parametrize(("size", "fields"), [(1, {}), (4, SLICE)], ids=["single-host", "multi-host"])
def test_a_groups_repair_is_called_one_and_names_the_hosts(size, fields):
    world = GroupWorld()
    world.group(size, **fields)
    world.break_("v6e-p0-h00")
    (summary,) = summaries(world)
    (slice_,) = world.fleet.slices.values()
    assert summary.startswith("g: Repair ")
    assert slice_.spec.owner.vm_names[0].removeprefix("g-") in summary
    assert f"(v6e-p0-h00 failed; {world.get(slice_.name).hosts[0]}" in summary
    assert "in place of v6e-p0-h00" in summary


def test_a_vm_that_is_re_created_after_a_fault_says_why():
    world = GroupWorld()
    world.template("spot", **SPOT)
    world.group(1, "spot")
    world.break_("v6e-p0-h00")
    (summary,) = summaries(world)
    assert summary.startswith("g: Repair because host v6e-p0-h00 failed")
    assert "so delete, to re-create from spot: g-" in summary


def test_a_slice_that_moves_to_another_cube_names_the_cubes():
    world = World(("v5p", 2))
    world.create("other", "v5p", "2x4x4")
    world.break_(world.create("s", "v5p", "2x4x4").hosts[0])
    assert summaries(world)[0].endswith("v5p-p0-c001 in place of v5p-p0-c000")


@pytest.mark.parametrize("base", ["g", "inference-frontend-production-us-central1-blue"])
def test_a_wave_names_its_new_vms_and_template_within_temporals_limit(base):
    world, template = GroupWorld(), f"{base}-2026-12-02"
    world.template(template, labels={"release": "3"})
    world.group(12, baseInstanceName=base)
    world.update(template, settle=False, max_surge=8, max_unavailable=1)
    (group,) = world.fleet.compute.groups.values()
    old, *_ = group.instances
    new = [name.rpartition("-")[2] for name in list(group.instances)[12:]]
    (summary,) = summaries(world)
    assert summary == f"g: Start from {template}: {base}-{{{','.join(new)}}}; delete from v1: {old}"
    assert f"{new[-1]}}}" in as_summary(summary)
    assert len(as_summary(summary * 9)) <= 200
