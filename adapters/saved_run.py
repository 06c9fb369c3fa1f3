"""A simulated run's events, saved as a home that `state`, `events` and `why` open."""

from collections.abc import Generator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ..domain.analysis.simulation.run import OnRecords
from ..domain.core.errors import InvalidRequest
from ..domain.core.events import Record
from ..domain.hardware.delays import Delays
from ..domain.hardware.pods import TpuPod
from .home import Home

_RECORDS_AN_APPEND = 5_000


@contextmanager
def reserved(folder: Path) -> Generator[None]:
    """Reserve `folder` for a run's log. If the block fails, remove the partial log, which would block the next try."""
    home = Home(folder)

    def stores() -> list[Path]:
        return [*home.path.glob("events.db*"), *home.path.glob("fabric.db*")]

    if stores():
        raise InvalidRequest(f"{home.path} already has a log. Name a new folder, or remove that one.")
    home.prepared()
    try:
        yield
    except BaseException:
        for path in stores():
            path.unlink()
        raise


@contextmanager
def saving_to(folder: Path, pods: Sequence[TpuPod]) -> Generator[OnRecords]:
    """Yield a callback that saves a run's records in `folder`.

    The saved fabric holds no circuits or VMs, so a stack that is started on this home refuses every change.
    """
    unsaved: list[Record] = []
    with closing(Home(folder).create_stores()) as stores:

        def save(records: Sequence[Record]) -> None:
            unsaved.extend(records)
            if len(unsaved) >= _RECORDS_AN_APPEND:
                stores.journal.store.append(unsaved)
                unsaved.clear()

        yield save
        stores.journal.store.append(unsaved)
        stores.journal.current()  # The first fold of a log stores its checkpoints.
        stores.fabric.install(list(pods), Delays())  # This comes last, so that a log which was cut short does not open.
