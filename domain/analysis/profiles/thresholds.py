"""The threshold of each finding. The values are this project's choices, and not Google's."""

from pydantic import Field

from ...core.inputs import Input


class Thresholds(Input):
    stall_percent: float = Field(default=5, ge=0)
    """A session is stalled when all of its collectives together stall for this percentage of step time."""
    collective_stall_percent: float = Field(default=2, ge=0)
    """One collective's stall is large from this percentage of step time."""
    congestion_ratio: float = Field(default=1, gt=0)
    """A VM is congested when it needs more than this multiple of the network rate that it has."""
    min_slack_ms: float = Field(default=0.1, ge=0)
    negligible_percent: float = Field(default=0.02, ge=0)
    """Low slack is ignored below this percentage of step time in stall, as for a blocking all-reduce of the loss."""
    recv_done_ratio: float = Field(default=0.25, ge=0)
    """A recv-done is long when it exceeds this multiple of the slack."""
    straggler_ratio: float = Field(default=2, gt=1)
    """A minority of cores are outliers when their wait differs from the median by this factor."""
    straggler_percent: float = Field(default=1, ge=0)
    """An outlier is reported only if its difference in wait amounts to this percentage of step time."""

    def cite(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name):g}" for name in names)
