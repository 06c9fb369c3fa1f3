import pytest

from slicewright.domain.model.compute.refs import Kind
from tests.support.groups import CHECKED, SLICE, SPOT, GroupWorld, reserved

FLEX = {"scheduling": {"provisioningModel": "FLEX_START"}}
LINK_IN_THE_SLICE = "v6e-p0-l00x"


def multi_host(**properties):
    world = GroupWorld()
    world.template("t", **properties)
    world.group(4, "t", **SLICE)
    assert world.topology_state() == "ACTIVE"
    return world


def recover_by_hand(world):
    world.wait(10_000)
    assert world.topology_state() == "FAILED"
    assert "Resize the group to 0 and back" in world.reason()
    world.call("resize", size=0, settle=False)
    world.call("resize", size=4)
    assert (world.topology_state(), world.statuses()) == ("ACTIVE", ["RUNNING"] * 4)


@pytest.mark.parametrize("properties", [{}, FLEX, reserved("managed/reservationBlocks/b"), reserved("unlisted")])
@pytest.mark.parametrize("fault", ["v6e-p0-h00", LINK_IN_THE_SLICE])
def test_managed_capacity_restarts_all_vms_together_on_healthy_hardware(properties, fault):
    world = multi_host(**properties)
    names, hosts = world.names(), world.hosts()
    world.break_(fault)
    world.write()
    assert (world.topology_state(), world.statuses()) == ("REACTIVATING", ["REPAIRING"] * 4)
    world.settle()
    assert (world.topology_state(), world.statuses(), world.names()) == ("ACTIVE", ["RUNNING"] * 4, names)
    assert not set(hosts) & set(world.hosts())


def test_an_unlisted_reservation_is_warned_of():
    assert "counts as managed" in GroupWorld().template("t", **reserved("unlisted")).event.warnings[0]


def test_a_preemption_terminates_all_and_leaves_recovery_to_the_user():
    world = multi_host(**SPOT)
    world.preempt(*world.fleet.slices)
    world.settle()
    assert world.statuses() == ["TERMINATED"] * 4
    recover_by_hand(world)


@pytest.mark.parametrize("by_maintenance", [False, True])
def test_on_all_capacity_the_affected_vms_come_back_but_the_slice_stays_failed(by_maintenance):
    world = multi_host(**reserved("projects/slicewright/reservations/all"))
    hosts = world.hosts()
    if by_maintenance:
        world.maintain("run", hosts[0], duration_seconds=60)
    else:
        world.break_(hosts[0])
    world.settle()
    assert world.statuses() == ["REPAIRING" if host == hosts[0] else "RUNNING" for host in hosts]
    world.mend(hosts[0])
    world.wait(60)
    assert (world.statuses(), world.hosts()) == (["RUNNING"] * 4, hosts)
    assert [vm.running for vm in world.inventory().vms] == [True] * 4
    recover_by_hand(world)


def test_on_all_capacity_a_link_fault_fails_the_slice_with_its_vms_running():
    world = multi_host(**reserved("all"))
    world.break_(LINK_IN_THE_SLICE)
    world.settle()
    assert world.statuses() == ["RUNNING"] * 4
    recover_by_hand(world)


@pytest.mark.parametrize(("delete", "status"), [(False, "TERMINATED"), (True, None)])
def test_stopping_or_deleting_one_vm_fails_the_slice(delete, status):
    world = multi_host()
    world.end_vm(world.names()[1], delete)
    world.settle()
    assert world.statuses() == ["RUNNING", status, "RUNNING", "RUNNING"]
    recover_by_hand(world)


def test_a_multi_host_group_forms_whole_or_waits():
    world = GroupWorld()
    world.create("holder", "v6e", "16x16")
    world.group(4, **SLICE)
    assert (world.vms(), world.topology_state()) == ([], "INCOMPLETE")
    assert world.view()["status"]["bulkInstanceOperation"]["inProgress"]
    assert "no room for its slice" in world.reason()
    world.delete("holder")
    assert (world.topology_state(), world.view()["status"]["isStable"]) == ("ACTIVE", True)


def test_a_single_host_group_creates_what_fits_and_the_rest_when_it_can():
    world = GroupWorld()
    world.create("holder", "v6e", "8x16")
    world.group(34)
    assert world.statuses().count("RUNNING") == 32
    assert "no room for 2 VMs" in world.reason()
    world.delete("holder")
    assert world.statuses() == ["RUNNING"] * 34


@pytest.mark.parametrize("harm", ["fault", "preempt", "stop", "delete"])
def test_a_group_of_one_is_single_host_and_gets_its_vm_back_under_the_same_name(harm):
    world = GroupWorld()
    world.template("t", **(SPOT if harm == "preempt" else {}))
    world.group(1, "t")
    names, generation = world.names(), world.fleet.generation
    {
        "fault": lambda: world.break_(*world.hosts()),
        "preempt": lambda: world.preempt(*world.fleet.slices),
        "stop": lambda: world.end_vm(*names),
        "delete": lambda: world.end_vm(*names, delete=True),
    }[harm]()
    world.settle()
    assert (world.names(), world.statuses()) == (names, ["RUNNING"])
    assert world.fleet.generation > generation


def test_do_nothing_leaves_a_stopped_vm_stopped():
    world = GroupWorld()
    world.group(2, instanceLifecyclePolicy={"defaultActionOnFailure": "DO_NOTHING"})
    world.end_vm(world.names()[0])
    world.wait(1_000)
    assert world.statuses() == ["TERMINATED", "RUNNING"]


@pytest.mark.parametrize(("force", "expected"), [("NO", ["v1", "v1"]), ("YES", ["v1", "v2"])])
def test_autohealing_waits_out_the_initial_delay_and_keeps_the_template_unless_forced(force, expected):
    world = GroupWorld()
    world.group(2, instanceLifecyclePolicy={"forceUpdateOnRepair": force}, **CHECKED)
    world.update("v2", type="opportunistic")
    names, generation = world.names(), world.fleet.generation
    world.call("setHealth", names[0], kind=Kind.INSTANCE, healthy=False)
    world.wait(299)
    assert world.fleet.generation == generation
    world.wait(1)
    assert world.fleet.generation > generation
    assert (world.names(), world.templates()) == (names, expected)
    assert {vm["instanceHealth"][0]["detailedHealthState"] for vm in world.vms()} == {"HEALTHY"}


def test_a_vm_that_never_turns_healthy_is_healed_ever_less_often():
    world = GroupWorld()
    world.group(1, "bad", autoHealingPolicies=[{"healthCheck": "check"}])
    healed_at = []
    for second in range(1, 80):
        generation = world.fleet.generation
        world.wait(1)
        healed_at += [second] * (world.fleet.generation > generation)
    assert healed_at == [10, 30, 70]


def test_autoscaling_grows_at_once_and_shrinks_only_after_the_window():
    world = GroupWorld()
    world.group(2)
    world.call("autoscale", minNumReplicas=1, maxNumReplicas=5, cpuUtilization={"utilizationTarget": 0.7})
    sizes = [len(world.vms())]
    for load, seconds in ((2.1, 0), (100, 100), (1.4, 599), (0, 1), (0, 598), (0, 1)):
        world.call("setLoad", load=load)
        world.wait(seconds)
        sizes.append(len(world.vms()))
    assert sizes == [2, 3, 5, 5, 2, 2, 1]
