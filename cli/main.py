"""The `slicewright` command."""

from importlib.metadata import version
from typing import Annotated

import typer

from .commands import faults, groups, hardware, log, resources, slices, stack, vms, workloads
from .framework import GLOBAL, HomeOption, JsonOption, group

app = group("A durable control plane for TPU fleets, on Temporal, against a simulated fabric.", add_completion=True)
app.add_typer(stack.app)
app.add_typer(workloads.app)
app.add_typer(slices.app, name="slice")
app.add_typer(groups.app, name="mig")
app.add_typer(resources.app)
app.add_typer(vms.app, name="vm")
app.add_typer(faults.app, name="fault")
app.add_typer(hardware.app)
app.add_typer(log.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("slicewright"))
        raise typer.Exit


@app.callback()
def read_global_options(
    home: HomeOption = None,
    json: JsonOption = False,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    GLOBAL.home, GLOBAL.json = home, json


def main() -> None:
    app(prog_name="slicewright")
