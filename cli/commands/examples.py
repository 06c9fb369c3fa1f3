"""`slicewright examples`."""

from pathlib import Path
from typing import Annotated

import typer

from ...domain.core.text import counted
from ..framework import Session, command, group

app = group()


@command(app, "examples", example="examples my-examples")
async def examples(
    session: Session,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where the samples go.")] = Path("examples"),
) -> None:
    """Write sample manifests, scenarios, scripts and fifty made-up profiles. No file is overwritten."""
    from ...adapters.samples import write_samples

    written = write_samples(folder)
    text = f"Wrote {counted(written, 'file')} to {folder}." if written else f"{folder} has them all already."
    session.out.result({"folder": str(folder), "written": written}, lambda: session.out.line(text))
