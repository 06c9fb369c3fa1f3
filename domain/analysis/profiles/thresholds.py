"""Where each finding begins. They are this project's choices, and not Google's."""

from pydantic import Field

from ...core.inputs import Input


class Thresholds(Input):
    stall_percent: float = Field(default=5, ge=0)
    """Of step time, over all collectives."""
    collective_stall_percent: float = Field(default=2, ge=0)
    """Of step time, for one collective's stall to be large."""
    congestion_ratio: float = Field(default=1, gt=0)
    """Of the rate that a VM needs to the rate that it has."""
    min_slack_ms: float = Field(default=0.1, ge=0)
    negligible_percent: float = Field(default=0.02, ge=0)
    """Of step time. Below it, as for a blocking all-reduce of the loss, slack does not matter."""
    recv_done_ratio: float = Field(default=0.25, ge=0)
    """Of recv-done to slack, for recv-done to be long."""
    straggler_ratio: float = Field(default=2, gt=1)
    """Between the wait of a minority and that of the rest."""
    straggler_percent: float = Field(default=1, ge=0)
    """Of step time, that the difference must amount to."""

    def cite(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name):g}" for name in names)
