"""Advice that is added to a reason when a user reads it. The log keeps only the facts."""

import re

_KEPT_FOR = re.compile(r"kept for what waits ahead: ([\w-]+)")


def with_way_out(reason: str) -> str:
    """If hardware is kept for another slice, say how to get at it."""
    if (kept := _KEPT_FOR.search(reason)) is None:
        return reason
    return (
        f"{reason.removesuffix('.')}. To free it, withdraw what waits: `slicewright slice delete {kept[1]}`, or delete "
        "its group or workload. A higher priority also passes a queued request, though not a repair."
    )
