"""How long the hardware takes. No absolute times are published, so every default is an assumption."""

from pydantic import Field

from ..core.errors import InvalidRequest
from ..core.inputs import Input

MAX_TIME_SCALE = 10_000


def check_time_scale(scale: float, spelt: str) -> float:
    """Return `scale` if it is in range. `spelt` is the option or variable that set it, for the error message."""
    if not 0 <= scale <= MAX_TIME_SCALE:
        raise InvalidRequest(f"{spelt} lies between 0 and {MAX_TIME_SCALE:,}, which {scale:g} does not.")
    return scale


class Delays(Input):
    connect_seconds: float = Field(default=0.5, ge=0)
    """Mirrors move in milliseconds (TPU v4 paper), and GKE says that rewiring takes seconds."""
    preflight_seconds: float = Field(default=1.0, ge=0)
    start_seconds: float = Field(default=1.5, ge=0)
    stop_seconds: float = Field(default=0.5, ge=0)
    disconnect_seconds: float = Field(default=0.25, ge=0)

    def scaled(self, factor: float) -> "Delays":
        return Delays(**{name: seconds * factor for name, seconds in self})

    @property
    def total_seconds(self) -> float:
        return sum(seconds for _, seconds in self)
