"""The order in which the fabric is brought to a slice's desired state.

A slice's workflow runs each step as an activity. A group's wave runs the same steps for many slices in one activity.
"""

from collections.abc import Awaitable, Callable
from typing import Literal

from ..domain.controllers.slices.progress import WorkReport
from ..domain.core.text import counted
from .slice_steps import Step

FabricStep = Literal["stop_vms", "program_switches", "start_vms"]
Run = Callable[[FabricStep, str], Awaitable[None]]
"""This carries out one step, which it is given with a summary for people. It raises `StepFailed` if it cannot."""


class StepFailed(Exception):
    def __init__(self, report: WorkReport) -> None:
        self.report = report


async def activate(step: Step, run: Run) -> WorkReport:
    """Bring the fabric to the slice's placement."""
    wiring = f"Wire {counted(step.wired_cubes, 'cube')}, and run" if step.wired_cubes else "Run"
    try:
        if step.vacated_chips:
            await run("stop_vms", "Stop the VMs on the hardware that it leaves")
        await run("program_switches", f"{wiring} the preflight")
        await run("start_vms", f"Start {counted(step.vm_count, 'VM')}")
    except StepFailed as failed:
        return failed.report
    return WorkReport(step.generation, "done")


async def tear_down(step: Step, run: Run) -> WorkReport:
    """Empty the fabric of all that the slice holds."""
    try:
        await run("stop_vms", "Stop the VMs")
        if step.wired_cubes:
            await run("program_switches", f"Release the circuits of {counted(step.wired_cubes, 'cube')}")
    except StepFailed as failed:
        return failed.report
    return WorkReport(step.generation, "done")
