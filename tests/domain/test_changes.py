import pytest

from slicewright.domain.core.errors import Conflict, DoesNotFit, NotFound, OperationFailed
from slicewright.domain.model.slices.fold import replay
from tests.support.world import World


def test_a_failed_preflight_moves_to_other_cubes_three_times_at_most():
    world = World(("v5p", 5))
    request = world.start_create("s", "v5p", "4x4x4")
    tried = []
    for _ in range(3):
        tried += world.get("s").cubes
        world.reject_preflight("s")
    assert len(set(tried)) == 3
    with pytest.raises(OperationFailed, match="3 attempts to form v5p 4x4x4 failed"):
        world.finish(request)
    assert world.fleet.slices == world.fleet.hardware.ledger.used == {}


def test_a_failed_preflight_tries_the_same_cube_again_if_there_is_no_other():
    world = World(("v5p", 1))
    request = world.start_create("s", "v5p", "4x4x4")
    world.reject_preflight("s")
    assert world.finish(request).state == "ACTIVE"


def test_growing_keeps_every_cube_and_the_circuits_that_still_fit():
    world = World(("v5p", 4))
    before, circuits = world.create("s", "v5p", "4x4x8"), world.circuits("s")
    after = world.reconfigure("s", "4x8x8")
    assert after.cubes[:2] == before.cubes
    assert len(circuits & world.circuits("s")) == 64


def test_a_new_layout_of_the_same_size_needs_no_free_cube():
    world = World(("v5p", 4))
    before = world.create("s", "v5p", "4x4x16")
    assert sorted(world.reconfigure("s", "4x8x8").cubes) == before.cubes


def test_a_slice_holds_the_cubes_that_it_leaves_until_the_fabric_has_let_go():
    world = World(("v5p", 2))
    world.create("s", "v5p", "4x4x8")
    world.create("next", "v5p", "4x4x4", queue=True)
    shrinking = world.start_reconfigure("s", "4x4x4")
    assert world.get("next").state == "PENDING"
    assert world.finish(shrinking).cubes == ["v5p-p0-c000"]
    assert world.get("next").state == "ACTIVE"


@pytest.mark.parametrize(
    ("accelerator", "topologies"),
    [("v5p", ["2x2x1", "2x4x4", "4x4x8", "2x2x2"]), ("v6e", ["1x1", "2x2", "2x4", "16x16", "2x2"])],
)
def test_a_slice_changes_size_in_place_across_the_cube_and_host_boundaries(accelerator, topologies):
    world = World(("v5p", 2), "v6e")
    first = world.create("s", accelerator, topologies[0])
    for topology in topologies[1:]:
        changed = world.reconfigure("s", topology)
        assert (changed.topology, changed.hosts[0]) == (topology, first.hosts[0])


def test_a_shape_that_does_not_fit_changes_nothing():
    world = World(("v5p", 4))
    before = world.create("s", "v5p", "4x4x8")
    world.create("other", "v5p", "2x2x1")
    with pytest.raises(DoesNotFit, match="2 cubes of its own and 1 spare"):
        world.reconfigure("s", "4x8x8")
    assert world.get("s") == before


def test_a_fault_during_a_change_plans_the_requested_shape_again():
    world = World(("v5p", 3))
    world.create("s", "v5p", "4x4x4")
    growing = world.start_reconfigure("s", "4x4x8")
    world.break_("v5p-p0-c001-h00")
    assert world.finish(growing).cubes == ["v5p-p0-c000", "v5p-p0-c002"]


def test_the_old_slice_comes_back_when_the_new_shape_no_longer_fits():
    world = World(("v5p", 2))
    before = world.create("s", "v5p", "4x4x4")
    growing = world.start_reconfigure("s", "4x4x8")
    world.break_("v5p-p0-c001-h00")
    with pytest.raises(DoesNotFit, match="health"):
        world.finish(growing)
    back = world.get("s")
    assert (back.state, back.topology, back.hosts) == ("ACTIVE", "4x4x4", before.hosts)


def test_a_reconfiguration_fails_at_once_when_the_way_back_has_to_wait():
    world = World(("v5p", 2))
    world.create("s", "v5p", "4x4x4")
    growing = world.start_reconfigure("s", "4x4x8")
    world.break_("v5p-p0-c000", "v5p-p0-c001")
    with pytest.raises(DoesNotFit):
        world.finish(growing)
    assert (world.get("s").state, world.get("s").topology) == ("REACTIVATING", "4x4x4")


def test_a_repair_with_no_spare_can_be_ended_by_shrinking():
    world = World(("v5p", 2))
    world.break_(world.create("s", "v5p", "4x4x8").hosts[0])
    shrunk = world.reconfigure("s", "4x4x4")
    assert (shrunk.state, shrunk.cubes) == ("ACTIVE", ["v5p-p0-c001"])


def test_an_abandoned_shrink_of_a_slice_that_reform_tore_down_holds_nothing():
    world = World(("v5p", 1))
    world.break_(world.create("s", "v5p", "4x4x4", repair="reform").hosts[0])
    world.settle()
    world.cancel(world.start_reconfigure("s", "2x4x4"))
    world.settle()
    assert (world.get("s").state, world.get("s").topology) == ("REACTIVATING", "4x4x4")
    assert world.fleet.hardware.ledger.used == {}


def test_one_change_at_a_time_but_the_same_change_is_joined():
    world = World(("v5p", 4))
    world.create("s", "v5p", "4x4x4")
    first, same, other = (world.start_reconfigure("s", shape) for shape in ("4x4x8", "4x4x8", "4x8x8"))
    assert world.finish(first) == world.finish(same)
    with pytest.raises(Conflict, match="while it is REACTIVATING"):
        world.finish(other)


def test_a_deleted_slice_passes_through_the_states_that_gke_shows():
    world = World(("v5p", 1))
    world.create("s", "v5p", "4x4x4")
    world.delete("s")
    seen = list(dict.fromkeys(slice_.state for _, slice_ in replay(world.records)))
    assert seen == ["PENDING", "ACTIVATING", "ACTIVE", "DEACTIVATING", "INCOMPLETE", "DELETED"]


def test_deleting_again_succeeds_but_a_name_never_used_is_not_found():
    world = World(("v5p", 1))
    world.create("s", "v5p", "4x4x4")
    assert world.delete("s") == world.delete("s")
    with pytest.raises(NotFound):
        world.delete("typo")


def test_an_outcome_stays_the_same_after_the_name_is_used_again():
    world = World(("v5p", 2))
    first = world.start_create("s", "v5p", "4x4x4")
    world.delete("s")
    world.create("s", "v5p", "4x4x8")
    with pytest.raises(OperationFailed, match="was deleted before"):
        world.finish(first)
