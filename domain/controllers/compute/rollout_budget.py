"""The rule for a rollout's budget: how many VMs may be extra, and how many may be down."""

from typing import NamedTuple

from ...model.compute.config import UpdatePolicy


class Budget(NamedTuple):
    size: int
    max_surge: int
    max_unavailable: int

    def may_stop(self, available: int) -> int:
        """Return how many more serving VMs may be taken down. It is negative if too many are down already."""
        return available - (self.size - self.max_unavailable)

    def may_create(self, existing: int) -> int:
        """A VM that is being deleted still has its hardware, so it counts among the existing ones."""
        return self.size + self.max_surge - existing


def budget_of(policy: UpdatePolicy, size: int) -> Budget:
    """A percentage rounds up for the surge, and down for the unavailable. If both come to 0, one VM may be down."""
    surge, unavailable = policy.max_surge.of(size, round_up=True), policy.max_unavailable.of(size, round_up=False)
    return Budget(size, surge, unavailable if surge or unavailable else 1)
