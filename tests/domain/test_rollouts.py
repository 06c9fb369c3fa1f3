import pytest

from slicewright.domain.core.errors import InvalidRequest
from slicewright.domain.model.compute.events import MILESTONES
from slicewright.domain.model.compute.refs import Kind
from slicewright.domain.model.fleet import Fleet
from slicewright.domain.views.compute_requests import group_request_status
from slicewright.domain.views.slices import view_vms
from tests.support.groups import CHECKED, GroupWorld


@pytest.fixture
def world():
    world = GroupWorld()
    world.group(10, **CHECKED)
    return world


def extremes(world, since):
    """The most VMs that existed, and the fewest that ran, at any position after `since`."""
    fleet, counts = Fleet(), []
    for record in world.records:
        fleet.apply([record])
        vms = [vm for slice_ in fleet.slices.values() for vm in view_vms(slice_) if vm.group]
        counts += [(len(vms), sum(vm.status == "RUNNING" for vm in vms))] * (record.position > since.position)
    return max(total for total, _ in counts), min(running for _, running in counts)


def request_status(world, request):
    return group_request_status(
        request, [each for each in world.records[request.position :] if isinstance(each.event, MILESTONES)]
    )


@pytest.mark.parametrize(
    ("surge", "unavailable", "expected"), [(1, 1, (11, 9)), (3, 0, (13, 10)), (0, 4, (10, 6)), ("25%", "25%", (13, 8))]
)
def test_a_rollout_uses_its_whole_budget_and_no_more(world, surge, unavailable, expected):
    names = world.names()
    request = world.update("v2", max_surge=surge, max_unavailable=unavailable)
    assert extremes(world, request) == expected
    assert world.templates() == ["v2"] * 10
    assert not set(names) & set(world.names())
    assert (request_status(world, request).ended, request_status(world, request).failure) == (True, None)


def test_recreate_keeps_names(world):
    names = world.names()
    request = world.update("v2", max_surge=0, max_unavailable=2, replacement_method="recreate")
    assert (extremes(world, request), world.names(), world.templates()) == ((10, 8), names, ["v2"] * 10)


def test_a_refresh_touches_no_hardware_but_a_change_that_needs_more_replaces(world):
    generation = world.fleet.generation
    world.update("v2", minimal_action="refresh")
    assert (world.templates(), world.fleet.generation) == (["v2"] * 10, generation)
    world.template("new-image", disks=[{"boot": True, "initializeParams": {"sourceImage": "b"}}])
    with pytest.raises(InvalidRequest, match="needs REPLACE, above REFRESH"):
        world.update("new-image", most_disruptive_allowed_action="refresh")
    world.update("new-image")
    assert world.fleet.generation > generation


def test_restart_becomes_replace_where_the_ceiling_allows_and_fails_otherwise(world):
    names = world.names()
    with pytest.raises(InvalidRequest, match="RESTART, which becomes REPLACE"):
        world.update("v2", minimal_action="restart", most_disruptive_allowed_action="restart")
    world.update("v2", minimal_action="restart")
    assert not set(names) & set(world.names())


def test_a_new_version_name_on_the_same_template_replaces_every_vm(world):
    names = world.names()
    world.update("v1")
    assert world.names() == names
    world.call("patch", versions=[{"name": "again", "instanceTemplate": "v1"}])
    assert not set(names) & set(world.names())


def test_a_canary_takes_its_share_through_resizes_and_is_kept_when_promoted(world):
    world.update("v1", canary_template="v2", canary_size="25%")
    assert world.templates().count("v2") == 3
    world.call("resize", size=4)
    assert world.templates() == ["v1", "v1", "v1", "v2"]
    canary = next(vm["name"] for vm in world.vms() if vm["version"]["instanceTemplate"].endswith("v2"))
    world.update("v2")
    assert canary in world.names()


def test_an_opportunistic_update_reaches_only_new_and_selected_vms(world):
    names = world.names()
    world.update("v2", type="opportunistic")
    status = world.view()["status"]
    assert (status["isStable"], status["versionTarget"]["isReached"]) == (True, False)
    world.call("resize", size=11)
    world.call(
        "applyUpdatesToInstances", instances=[f"zones/us-central1-a/instances/{names[4]}"], minimalAction="REPLACE"
    )
    updated = [vm["name"] for vm in world.vms() if vm["version"]["instanceTemplate"].endswith("v2")]
    assert updated == [names[4], world.names()[10]]
    request = world.call("applyUpdatesToInstances", allInstances=True, minimalAction="REPLACE")
    assert (world.templates(), extremes(world, request)) == (["v2"] * 11, (11, 10))
    assert "all at once" in request.event.warnings[0]


def test_each_wave_waits_for_the_minimum_ready_time(world):
    world.update("v2", max_surge=5, max_unavailable=0, min_ready_seconds=60)
    progress = []
    for seconds in (59, 1, 59, 1):
        world.wait(seconds)
        progress.append((world.templates().count("v1"), world.view()["currentActions"]["verifying"]))
    assert progress == [(10, 5), (5, 5), (5, 5), (0, 0)]


@pytest.mark.parametrize(("options", "bad"), [({}, 2), ({"max_surge": 0}, 1), ({"minimal_action": "refresh"}, 1)])
def test_a_template_that_never_turns_healthy_stalls_within_the_budget_and_rolls_back(world, options, bad):
    request = world.update("bad", **options)
    for _ in range(5):
        world.wait(400)  # Autohealing re-creates the new VMs meanwhile.
        assert (world.templates().count("bad"), world.templates().count("v1")) == (bad, 9)
    assert "from bad, never passed the health check" in world.reason()
    assert request_status(world, request).stall.cause == "unhealthy"
    world.call("rollback")
    assert (world.templates(), world.reason()) == (["v1"] * 10, "")
    assert "superseded" in request_status(world, request).failure.message


def test_with_no_health_check_a_bad_template_rolls_out_and_says_so():
    world = GroupWorld()
    world.group(3)
    assert "no health check" in world.update("bad").event.warnings[0]
    assert world.templates() == ["bad"] * 3


def test_a_stalled_rollout_goes_on_when_its_vms_turn_healthy(world):
    world.update("bad", max_surge=10, max_unavailable=0)
    for name in world.names()[10:]:
        world.call("setHealth", name, kind=Kind.INSTANCE, healthy=True)
    assert world.templates() == ["bad"] * 10


def test_a_lack_of_room_to_surge_stalls_until_the_budget_or_the_room_is_there():
    world = GroupWorld()
    world.group(64)
    world.update("v2", max_surge=1, max_unavailable=0)
    assert "no room to surge" in world.reason()
    assert world.statuses().count("RUNNING") == 64
    world.update("v2", max_unavailable=8)
    assert world.templates() == ["v2"] * 64


def test_pause_holds_a_rollout_and_resume_finishes_it_for_the_first_request_too(world):
    request = world.update("v2", max_surge=2, max_unavailable=0, min_ready_seconds=10)
    world.wait(10)
    world.call("pause")
    world.wait(1_000)
    assert (world.templates().count("v2"), len(world.vms()), request_status(world, request).ended) == (2, 10, False)
    world.call("resume")
    for _ in range(4):
        world.wait(10)
    assert (world.templates(), request_status(world, request).ended) == (["v2"] * 10, True)


def test_a_rollback_returns_to_the_last_versions_that_were_reached(world):
    world.update("v2", settle=False)
    world.update("bad")
    world.call("rollback")
    assert world.templates() == ["v1"] * 10


def test_a_second_rollback_joins_the_first(world):
    world.update("v2")
    world.update("bad")
    world.call("rollback", settle=False)
    world.call("rollback")
    assert world.templates() == ["v2"] * 10


@pytest.mark.parametrize("promoted", [False, True])
def test_a_rollback_leaves_no_canary_behind(world, promoted):
    world.update("v1", canary_template="v2", canary_size=1)
    if promoted:
        world.update("v2")
    world.call("rollback")
    assert world.templates() == ["v1"] * 10


def test_the_minimum_ready_time_runs_from_when_a_vm_turns_healthy(world):
    world.update("bad", max_unavailable=0, min_ready_seconds=100)
    world.wait(150)
    world.call("setHealth", world.names()[-1], kind=Kind.INSTANCE, healthy=True)
    world.wait(99)
    assert world.templates().count("v1") == 10
    world.wait(1)
    assert world.templates().count("v1") == 9
