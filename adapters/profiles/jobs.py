"""The first and the last step of a batch, in a form that a parser process can run."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from ...domain.core.errors import clipped
from ...domain.model.profiles.events import AnalysisRequested, BatchOutcome
from ..locations import Location
from .finder import find_profiles
from .parsing import tally
from .results import ProfileStore
from .sessions import Sessions

MAX_LOGGED_ERRORS = 3


def list_batch(location: Location, batch: str, paths: Sequence[str]) -> int:
    with closing(ProfileStore(location)) as store:
        return store.begin_batch(batch, find_profiles(paths))


def conclude_batch(location: Location, asked: AnalysisRequested) -> BatchOutcome:
    with closing(ProfileStore(location)) as store:
        entries = store.entries(asked.batch)
        sessions = Sessions(store, entries, asked)
        findings = Counter(str(finding.kind) for session in sessions for finding in session.findings)
    errors = clipped(" ".join(f"{error.path}: {error.message}" for error in sessions.errors[:MAX_LOGGED_ERRORS]))
    if not sessions:
        return BatchOutcome(asked.batch, "FAILED", tally(entries), reason=f"No profile could be read. {errors}")
    return BatchOutcome(asked.batch, "DONE", tally(entries), len(sessions), dict(findings), errors)
