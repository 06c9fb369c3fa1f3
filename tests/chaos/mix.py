"""The seeded mix of requests. It assumes that each succeeds, so some meet a conflict or a name that is gone."""

from tests.chaos import operations as ops
from tests.domain.test_workload_sequences import QUEUES
from tests.support.manifests import gpus, job, job_set, tpus

TEMPLATES = ["v1", "v2", "v3"]
TOPOLOGIES = ["2x2x1", "2x2x4", "2x4x4", "4x4x4", "4x4x4", "4x4x8"]
RESENT_SHARE = 0.15


def groundwork(folder):
    return [*map(ops.create_template, TEMPLATES), ops.apply_manifests(ops.read_manifests(folder, *QUEUES))]


def mix(draw, count, folder):
    """`count` operations. Some appear twice: at once, so that the copies race, or after others have undone them."""
    maker, placed = _Maker(draw, folder), []
    for place in range(count):
        operation = draw.choice([maker.on_a_slice, maker.on_a_slice, maker.on_a_group, maker.on_a_workload])()
        placed.append((place, operation))
        if draw.random() < RESENT_SHARE:
            placed.append((place + draw.choice([0, draw.randint(1, 60)]), operation))
    return [operation for _, operation in sorted(placed, key=lambda each: each[0])]


class _Maker:
    def __init__(self, draw, folder):
        self._draw = draw
        self._folder = folder
        self._made = {}

    def on_a_slice(self):
        draw = self._draw
        name, topology = f"s{draw.randrange(8)}", draw.choice(TOPOLOGIES)
        if name not in self._made:
            self._made[name] = True
            repair = draw.choice(["swap", "swap", "reform", "none"])
            return ops.create_slice(name, topology, queue=draw.random() < 0.5, repair=repair)
        match draw.choice(["reconfigure"] * 3 + ["delete"] * 3 + ["repair"]):
            case "reconfigure":
                return ops.reconfigure_slice(name, topology)
            case "repair":
                return ops.repair_slice(name)
        del self._made[name]
        return ops.delete_slice(name)

    def on_a_group(self):
        draw = self._draw
        name, template, size = f"g{draw.randrange(3)}", draw.choice(TEMPLATES), draw.randint(1, 4)
        if name not in self._made:
            self._made[name] = True
            return ops.create_group(name, template, size)
        match draw.choice(["resize", "resize", "update", "update", "delete"]):
            case "resize":
                return ops.resize_group(name, size)
            case "update":
                return ops.update_group(name, template)
        del self._made[name]
        return ops.delete_group(name)

    def on_a_workload(self):
        name = f"w{self._draw.randrange(6)}"
        if name not in self._made:
            manifests = ops.read_manifests(self._folder, self._manifest(name))
            (self._made[name],) = manifests.workloads
            return ops.apply_manifests(manifests)
        if self._draw.random() < 0.3:
            return ops.finish_workload(self._made[name])
        return ops.delete_workload(self._made.pop(name))

    def _manifest(self, name):
        draw = self._draw
        priority = draw.choice([None, "low", "high"])
        pods, topology = draw.choice([(1, "2x2x1"), (8, "2x4x4"), (16, "4x4x4")])
        return draw.choice(
            [
                job(name, draw.randint(1, 4), gpus(), draw.choice(["g1", "g2"]), priority),
                job(name, pods, tpus(topology), draw.choice(["t1", "t2"]), priority),
                job_set(name, 2, pods, tpus(topology)),
            ]
        )
