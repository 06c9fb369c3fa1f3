"""Google's own client, unchanged but for its endpoint and credentials."""

import asyncio
import socket
import sys
import uuid
from pathlib import Path

import pytest
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials

from examples import loopback_guard
from tests.support.live import until

ZONAL = {"project": "p", "zone": "us-east5-b"}
GROUP = ZONAL | {"instance_group_manager": "g"}


class Google:
    """Its calls block, so they run in a thread beside the stack's event loop."""

    def __init__(self, endpoint):
        from google.cloud import compute_v1  # This takes two seconds, which collection would cost every process.

        self.gce = compute_v1
        self._options = {"credentials": AnonymousCredentials(), "client_options": {"api_endpoint": endpoint}}

    async def __call__(self, call, **arguments):
        service, method = call.split(".")

        def run():
            with getattr(self.gce, f"{service}Client")(**self._options) as client:
                reply = getattr(client, method)(**arguments)
                if hasattr(reply, "result"):
                    reply.result()
                return list(reply) if hasattr(reply, "pages") else reply

        return await asyncio.to_thread(run)

    async def template(self, name, **properties):
        template = {"name": name, "properties": {"machine_type": "ct6e-standard-4t"} | properties}
        return await self("InstanceTemplates.insert", project="p", instance_template_resource=template)

    async def group(self, size, **fields):
        await self.template("v1")
        group = {"name": "g", "instance_template": "global/instanceTemplates/v1", "target_size": size} | fields
        await self("InstanceGroupManagers.insert", **ZONAL, instance_group_manager_resource=group)
        return await self.stable()

    async def stable(self):
        async def is_stable():
            return (await self("InstanceGroupManagers.get", **GROUP)).status.is_stable

        await until(is_stable)
        return await self("InstanceGroupManagers.list_managed_instances", **GROUP)


@pytest.fixture
def google(live, monkeypatch):
    monkeypatch.setenv("no_proxy", "")  # So that what the guard sets is undone.
    loopback_guard.install(monkeypatch.setattr)
    return Google(live.http)


def test_the_guard_refuses_before_any_lookup_or_connection_is_made(monkeypatch):
    reached = []
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_: reached.append(host))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: reached.append(address[0]))
    loopback_guard.install(monkeypatch.setattr)
    with socket.socket() as probe:
        for attempt in (lambda host: socket.getaddrinfo(host, 443), lambda host: probe.connect((host, 443))):
            attempt("127.0.0.1")
            for host in ("elsewhere.invalid", "192.0.2.1", ""):
                with pytest.raises(loopback_guard.LeftLoopback):
                    attempt(host)
    assert reached == ["127.0.0.1"] * 2


@pytest.mark.slow
async def test_the_example_rolls_a_group(live):
    example = Path(loopback_guard.__file__).with_name("rolling_update.py")
    process = await asyncio.create_subprocess_exec(sys.executable, example, live.http, stdout=asyncio.subprocess.PIPE)
    printed = (await process.communicate())[0].decode()
    assert (process.returncode, printed.count("RUNNING v1"), printed.count("RUNNING v2")) == (0, 3, 3)


async def test_fields_that_we_do_not_act_on_come_back_and_lists_come_in_pages(google):
    interfaces = [{"network": "global/networks/default", "nic_type": "GVNIC"}]
    for name in "cab":
        await google.template(name, network_interfaces=interfaces, disks=[{"boot": True, "disk_size_gb": 200}])
    listed = await google("InstanceTemplates.list", request={"project": "p", "max_results": 2})
    assert [template.name for template in listed] == ["a", "b", "c"]
    assert (listed[0].properties.network_interfaces[0].nic_type, listed[0].properties.disks[0].disk_size_gb) == (
        "GVNIC",
        200,
    )
    assert [
        each.name for each in await google("InstanceTemplates.list", request={"project": "p", "filter": 'name = "b"'})
    ] == ["b"]
    assert await google("InstanceTemplates.list", project="other") == []


async def test_a_request_id_takes_effect_once_and_its_operation_can_be_read_back(google):
    await google.group(1)
    request = GROUP | {"size": 2, "request_id": str(uuid.uuid4())}
    first, again = await asyncio.gather(*(google("InstanceGroupManagers.resize", request=request) for _ in range(2)))
    await google("InstanceGroupManagers.resize", **GROUP, size=3)
    await google("InstanceGroupManagers.resize", request=request)
    assert len(await google.stable()) == 3
    assert (first.name, first.client_operation_id) == (again.name, request["request_id"])
    for method in ("get", "wait"):
        assert (
            await google(f"ZoneOperations.{method}", **ZONAL, operation=first.name)
        ).status == google.gce.Operation.Status.DONE
    assert first.name in [operation.name for operation in await google("ZoneOperations.list", **ZONAL)]
    with pytest.raises(exceptions.NotFound):
        await google("GlobalOperations.get", project="p", operation=first.name)


async def test_a_group_that_was_read_can_be_patched_back_once(google):
    await google.group(2)
    await google.template("v2")
    group = await google("InstanceGroupManagers.get", **GROUP)
    group.versions = [
        {"instance_template": "https://www.googleapis.com/compute/v1/projects/p/global/instanceTemplates/v2"}
    ]
    group.update_policy.type_, group.update_policy.max_surge = "PROACTIVE", {"fixed": 0}
    await google("InstanceGroupManagers.patch", **GROUP, instance_group_manager_resource=group)
    assert {vm.version.instance_template.rpartition("/")[2] for vm in await google.stable()} == {"v2"}
    assert (await google("InstanceGroupManagers.get", **GROUP)).update_policy.max_surge.calculated == 0
    with pytest.raises(exceptions.PreconditionFailed):
        await google("InstanceGroupManagers.patch", **GROUP, instance_group_manager_resource=group)


async def test_calls_on_particular_vms(google):
    async def on(method, **body):
        await google(
            f"InstanceGroupManagers.{method}",
            **GROUP,
            **{f"instance_group_managers_{body.pop('_as', method)}_request_resource": body},
        )
        return {vm.name: vm.version.instance_template[-2:] for vm in await google.stable()}

    await google.group(0)
    await google.template("v2", labels={"a": "b"})
    url = "zones/us-east5-b/instances/{}".format
    await on("create_instances", instances=[{"name": name} for name in "abc"])
    assert await on("set_instance_template", instance_template="global/instanceTemplates/v2") == dict.fromkeys(
        "abc", "v1"
    )
    await on("apply_updates_to_instances", _as="apply_updates", instances=[url("a")])
    assert await on("recreate_instances", instances=[url("b")]) == {"a": "v2", "b": "v2", "c": "v1"}
    assert await on("delete_instances", instances=[url("a")]) == {"b": "v2", "c": "v1"}
    for method in ("stop", "delete"):
        await google(f"Instances.{method}", **ZONAL, instance="c")
        await google.stable()
    assert [(vm.name, vm.status) for vm in await google("Instances.list", **ZONAL)] == [
        ("b", "RUNNING"),
        ("c", "RUNNING"),
    ]
    assert (await google("Instances.get", **ZONAL, instance="b")).labels == {"a": "b"}


async def test_a_regional_multi_host_group_fails_when_a_vm_is_stopped(google):
    where = {"project": "p", "region": "us-east5"}
    await google.template("v1")
    policy = {"name": "wp", "workload_policy": {"type_": "HIGH_THROUGHPUT", "accelerator_topology": "4x4"}}
    await google("ResourcePolicies.insert", **where, resource_policy_resource=policy)
    group = {
        "name": "g",
        "instance_template": "projects/p/global/instanceTemplates/v1",
        "target_size": 4,
        "target_size_policy": {"mode": "BULK"},
        "resource_policies": {"workload_policy": "regions/us-east5/resourcePolicies/wp"},
        "instance_lifecycle_policy": {"default_action_on_failure": "DO_NOTHING"},
        "distribution_policy": {"target_shape": "ANY_SINGLE_ZONE", "zones": [{"zone": "zones/us-east5-b"}]},
        "update_policy": {"instance_redistribution_type": "NONE"},
    }
    await google("RegionInstanceGroupManagers.insert", **where, instance_group_manager_resource=group)
    where["instance_group_manager"] = "g"

    async def state():
        return (await google("RegionInstanceGroupManagers.get", **where)).status.applied_accelerator_topologies[0].state

    async def is_active():
        return await state() == "ACTIVE"

    await until(is_active)
    vms = await google("RegionInstanceGroupManagers.list_managed_instances", **where)
    await google("Instances.stop", **ZONAL, instance=vms[0].name)
    assert await state() == "FAILED"
    assert "was stopped" in (await google("RegionInstanceGroupManagers.list_errors", **where))[0].error.message
    with pytest.raises(
        exceptions.BadRequest, match="The size 2, the machine type ct6e-standard-4t and the topology 4x4"
    ):
        await google("RegionInstanceGroupManagers.resize", **where, size=2)


async def test_health_checks_and_autoscalers(google):
    await google("HealthChecks.insert", project="p", health_check_resource={"name": "hc", "type_": "TCP"})
    vms = await google.group(1, auto_healing_policies=[{"health_check": "global/healthChecks/hc"}])
    assert vms[0].instance_health[0].detailed_health_state == "HEALTHY"
    policy = {"min_num_replicas": 2, "max_num_replicas": 4}
    autoscaler = {"name": "a", "target": "zones/us-east5-b/instanceGroupManagers/g", "autoscaling_policy": policy}
    await google("Autoscalers.insert", **ZONAL, autoscaler_resource=autoscaler)
    assert len(await google.stable()) == 2
    raised = {"autoscaler": "a", "autoscaler_resource": {"autoscaling_policy": {"min_num_replicas": 3}}}
    await google("Autoscalers.patch", request=ZONAL | raised)
    assert (await google("Autoscalers.get", **ZONAL, autoscaler="a")).recommended_size == 3
    for call, arguments in (
        ("InstanceGroupManagers.delete", GROUP),
        ("HealthChecks.delete", {"project": "p", "health_check": "hc"}),
    ):
        with pytest.raises(exceptions.BadRequest, match="is being used by"):
            await google(call, **arguments)
    await google("Autoscalers.delete", **ZONAL, autoscaler="a")


async def test_errors_become_the_clients_own_exceptions(google):
    await google.group(0)
    with pytest.raises(exceptions.Conflict):
        await google.template("v1")
    with pytest.raises(exceptions.NotFound):
        await google("InstanceTemplates.get", project="p", instance_template="v9")
    with pytest.raises(exceptions.BadRequest, match="TPU groups cannot stop"):
        await google(
            "InstanceGroupManagers.stop_instances", **GROUP, instance_group_managers_stop_instances_request_resource={}
        )
    with pytest.raises(exceptions.MethodNotImplemented, match=r"instances\.start"):
        await google("Instances.start", **ZONAL, instance="x")
    with pytest.raises(exceptions.MethodNotImplemented, match=r"disks\.list"):
        await google("Disks.list", **ZONAL)
