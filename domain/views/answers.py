"""Telling a recorded answer from a fresh one."""

from dataclasses import replace

from ..core.errors import Failure
from ..core.events import Author, Record

RECORDED = "This is the recorded answer to an earlier request with the same id, and may be out of date."


def is_news(request: Record, ended_by: Author | None, run: Author) -> bool:
    """Say whether a run has a part in a request: it logged it, ended it, or finds it still open.

    A workflow that repeats another's request id has none.
    """
    is_own = request.author.workflow_id == run.workflow_id
    return is_own and (ended_by is None or run in (request.author, ended_by))


def as_recorded(failure: Failure) -> Failure:
    return replace(failure, message=f"{failure.message} {RECORDED}")
