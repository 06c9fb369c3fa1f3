"""Roll a group of TPU VMs with Google's own client, against `slicewright up`.

    pip install google-cloud-compute
    python examples/rolling_update.py http://127.0.0.1:8234

Only the endpoint and the credentials differ from a script for Compute Engine.
"""

import sys
import time

import loopback_guard
from google.auth.credentials import AnonymousCredentials
from google.cloud import compute_v1

PROJECT, ZONE, GROUP = "example", "us-east5-b", "serve"
WHERE = {"project": PROJECT, "zone": ZONE, "instance_group_manager": GROUP}


def wait_until_rolled_out(groups: compute_v1.InstanceGroupManagersClient) -> None:
    """Poll until the group is stable. An operation is DONE once the request is recorded, but the VMs take longer."""
    deadline = time.monotonic() + 300
    while not ((status := groups.get(**WHERE).status).is_stable and status.version_target.is_reached):
        if time.monotonic() > deadline:
            raise TimeoutError([item.error.message for item in groups.list_errors(**WHERE)])
        time.sleep(0.2)
    for vm in groups.list_managed_instances(**WHERE):
        print(vm.name, vm.instance_status, vm.version.instance_template.rpartition("/")[2])


def main(endpoint: str) -> None:
    loopback_guard.install()
    options = {"credentials": AnonymousCredentials(), "client_options": {"api_endpoint": endpoint}}
    templates = compute_v1.InstanceTemplatesClient(**options)
    groups = compute_v1.InstanceGroupManagersClient(**options)

    for name in ("v1", "v2"):
        properties = compute_v1.InstanceProperties(machine_type="ct6e-standard-4t", labels={"release": name})
        template = compute_v1.InstanceTemplate(name=name, properties=properties)
        templates.insert(project=PROJECT, instance_template_resource=template).result()

    group = compute_v1.InstanceGroupManager(name=GROUP, instance_template="global/instanceTemplates/v1", target_size=3)
    groups.insert(project=PROJECT, zone=ZONE, instance_group_manager_resource=group).result()
    wait_until_rolled_out(groups)

    update = compute_v1.InstanceGroupManager(
        versions=[{"instance_template": "global/instanceTemplates/v2"}],
        update_policy={"type_": "PROACTIVE", "max_surge": {"fixed": 1}, "max_unavailable": {"fixed": 0}},
    )
    groups.patch(**WHERE, instance_group_manager_resource=update).result()
    wait_until_rolled_out(groups)

    groups.delete(**WHERE).result()
    while any(each.name == GROUP for each in groups.list(project=PROJECT, zone=ZONE)):
        time.sleep(0.2)
    for name in ("v1", "v2"):
        templates.delete(project=PROJECT, instance_template=name).result()


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8234")
