"""`slicewright replay`."""

from pathlib import Path
from typing import Annotated

import typer

from ...domain.core.text import counted
from ..framework import Session, command, group

app = group()


@command(app, "replay", example="replay histories/*.json")
async def replay(
    session: Session,
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Histories as JSON, or folders of them.")],
) -> None:
    """Check that this version's workflows replay histories from Temporal's UI or CLI. Needs no stack."""
    import logging

    from ...workers.logs import configure_logs
    from ...workers.replay import ADVICE, replay_files

    configure_logs(session.settings())
    logging.disable(logging.CRITICAL)  # Logs would only repeat the failures that the result lists.
    results = await replay_files(files)

    def for_people() -> None:
        rows = [(each.path, each.workflow, each.result, each.message) for each in results]
        session.out.table(("FILE", "WORKFLOW", "RESULT", ""), rows)
        session.out.line(f"{sum(each.result == 'ok' for each in results)} of {counted(len(results), 'file')} replayed.")
        if any(each.result == "broken" for each in results):
            session.out.line(ADVICE)

    session.out.result(results, for_people)
    raise typer.Exit(max({"ok": 0, "broken": 1, "unreadable": 2}[each.result] for each in results))
