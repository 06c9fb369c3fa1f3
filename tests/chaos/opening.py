"""Before the blows, each of the happenings is staged once. Chance then decides nothing that a short run requires."""

from tests.chaos import operations as ops
from tests.chaos.mix import WHOLE_POD, backlog, deployment
from tests.support.live import until

NAME = "first"
"""A slice, a multi-host group and a Deployment have this name. They stay until the end of the run."""


async def play_opening(rig, caller):
    current = rig.connection.journal.current

    async def carry_out(*operations):
        for operation in operations:
            await caller.send(operation)
        await until(lambda: not any(slice_.change for slice_ in current().slices.values()))

    await carry_out(
        backlog(rig.folder),
        ops.create_slice(NAME, "2x2x1", spot=True),
        ops.create_multi_host_group(NAME, "v1", 2, "2x2x2"),
        ops.apply_manifests(ops.read_manifests(rig.folder, deployment(NAME, 2))),
    )
    await rig.client.faults.preempt(NAME)
    (of_the_group,) = (each for each in current().slices.values() if each.spec.owner_of_kind("group"))
    host = of_the_group.placement.vm_sites()[0].host
    await carry_out(ops.drain(host), ops.undrain(host))
    await carry_out(ops.create_slice("impatient", WHOLE_POD, queue=True, queue_timeout=0.1))
    await caller.send(queued := ops.create_slice("unwanted", WHOLE_POD, queue=True))
    await caller.cancel((await rig.connection.launcher()).temporal.get_workflow_handle(_workflow_of(rig, queued)))


def _workflow_of(rig, operation):
    return rig.connection.journal.request(operation.id).author.workflow_id
