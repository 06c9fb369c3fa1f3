"""The folder that holds one stack's data and addresses."""

import fcntl
import json
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ..domain.errors import Conflict, InvalidRequest, StackUnreachable, StorageError

if TYPE_CHECKING:
    from .fabric.simulated import SimulatedFabric
    from .journal import Journal


@dataclass(frozen=True, slots=True)
class Addresses:
    temporal: str
    ui: str
    http: str


@dataclass(frozen=True, slots=True)
class Stores:
    journal: "Journal"
    fabric: "SimulatedFabric"
    profiles: Path
    """Opened only by those who need it."""

    def close(self) -> None:
        self.journal.store.close()
        self.fabric.close()


class Home:
    def __init__(self, path: Path, profiles: Path | None = None) -> None:
        self.path = path.expanduser().absolute()
        self.events = self.path / "events.db"
        self.fabric = self.path / "fabric.db"
        self.profiles = profiles or self.path / "profiles.db"
        self.temporal = self.path / "temporal.db"
        self.temporal_log = self.path / "temporal.log"
        self._addresses = self.path / "addresses.json"
        self._up_lock = self.path / "up.lock"
        self._ready_lock = self.path / "ready.lock"

    def open_stores(self) -> Stores:
        """The stores of a home that `up` has set up."""
        if not self.events.is_file():
            raise StackUnreachable(
                f"No stack has run in {self.path}. Start one with `slicewright up`, or point --home or "
                "SLICEWRIGHT_HOME at the right folder."
            )
        if not self.fabric.is_file():
            raise StorageError(f"{self.fabric} is missing. Restore it, with the log, from one backup.")
        stores = self.create_stores()
        if not stores.fabric.sites():
            stores.close()
            raise StackUnreachable(f"The stack in {self.path} has not finished its first start.")
        return stores

    def create_stores(self) -> Stores:
        # These load the whole domain, which analyzing profiles does without.
        from .event_store.sql import SqlEventStore
        from .fabric.simulated import SimulatedFabric
        from .journal import Journal

        with ExitStack() as on_error:
            store = SqlEventStore(self.events)
            on_error.callback(store.close)
            fabric = SimulatedFabric(self.fabric)
            on_error.pop_all()
        return Stores(Journal(store), fabric, self.profiles)

    def prepared(self) -> "Home":
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from None
        return self

    def _unusable(self, error: OSError) -> InvalidRequest:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        return InvalidRequest(f"{self.path} cannot be used as a home: {reason}. Give another with --home.")

    @contextmanager
    def claim(self) -> Generator[None]:
        """Be the one `up` of this home. The system drops the lock with the process, however that ends."""
        try:
            lock = self.prepared()._up_lock.open("a")
        except OSError as error:
            raise self._unusable(error) from None
        with lock:
            if not _try_lock(lock, fcntl.LOCK_EX):
                live = self.live_addresses()
                raise Conflict(
                    f"A stack is already running in {self.path}{f', at {live.temporal}' if live else ''}. "
                    "Stop it first, or give another --home."
                )
            yield

    @contextmanager
    def advertise(self, addresses: Addresses) -> Generator[None]:
        draft = self._addresses.with_suffix(".new")
        draft.write_text(json.dumps(asdict(addresses)))
        draft.replace(self._addresses)
        with self._ready_lock.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def live_addresses(self) -> Addresses | None:
        """Only while their stack runs: afterwards the ports may be another fleet's."""
        try:
            with self._ready_lock.open() as lock:
                return None if _try_lock(lock, fcntl.LOCK_SH) else self.last_addresses()
        except OSError:
            return None

    def last_addresses(self) -> Addresses | None:
        try:
            return Addresses(**json.loads(self._addresses.read_text()))
        except (OSError, ValueError, TypeError):
            return None

    def require_addresses(self) -> Addresses:
        if addresses := self.live_addresses():
            return addresses
        raise StackUnreachable(f"No stack is running in {self.path}. Start it with `slicewright up`.")


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
