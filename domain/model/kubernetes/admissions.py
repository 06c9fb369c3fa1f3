"""What the admitted workloads hold, so that no decision need go through all workloads to find out."""

from dataclasses import dataclass, field

from .events import Admission


@dataclass(frozen=True, slots=True)
class Admissions:
    """Fleets share this until an admission changes, so it costs nothing to copy a fleet."""

    keys: dict[str, None] = field(default_factory=dict[str, None])
    users: dict[str, tuple[str, ...]] = field(default_factory=dict[str, tuple[str, ...]])
    """This has the workloads on each slice or node, by its name."""
    quota: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict[str, dict[str, dict[str, int]]])
    """Quota in use is keyed by ClusterQueue, flavor and resource."""

    def changed(self, key: str, before: Admission | None, after: Admission | None) -> "Admissions":
        changed = Admissions(self.keys.copy(), self.users.copy(), self.quota.copy())
        if before:
            del changed.keys[key]
            changed._count(key, before, -1)
        if after:
            changed.keys[key] = None
            changed._count(key, after, 1)
        return changed

    def _count(self, key: str, admission: Admission, sign: int) -> None:
        places = (*admission.slices.values(), *admission.nodes.values())
        for name in dict.fromkeys(name for names in places for name in names):
            others = tuple(each for each in self.users.pop(name, ()) if each != key)
            if users := (*others, key) if sign > 0 else others:
                self.users[name] = users
        if queue := admission.cluster_queue:
            flavors = {flavor: used.copy() for flavor, used in self.quota.pop(queue, {}).items()}
            for flavor, resource, amount in admission.quota:
                used = flavors.setdefault(flavor, {})
                used[resource] = used.get(resource, 0) + sign * amount
            if in_use := {flavor: used for flavor, used in flavors.items() if any(used.values())}:
                self.quota[queue] = in_use
