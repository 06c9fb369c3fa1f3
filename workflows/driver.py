"""What workflows that follow the log have in common: sleeping, waking and being cancelled."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from ..activities.conventions import WAKE_SIGNAL
from .common import is_recorded

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 15.0
FIRST_SLEEP_SECONDS = 5.0
LONGEST_SLEEP_SECONDS = 600.0
MAX_HISTORY_EVENTS = 500
"""This is far below Temporal's limit, so that a worker which has to replay a run is quick about it."""
MAX_CRON_HISTORY_EVENTS = 20_000
"""To continue as new ends a cron, because Temporal's SDK cannot pass the schedule on. So a firing puts that off."""

_P = ParamSpec("_P")
_T = TypeVar("_T")


def shielded(run: Callable[_P, Coroutine[Any, Any, _T]]) -> Callable[_P, Coroutine[Any, Any, _T]]:
    """Keep a cancellation from cutting off a write to the log. The workflow sees it, and withdraws its request."""

    @wraps(run)
    async def run_shielded(*arguments: _P.args, **options: _P.kwargs) -> _T:
        work = asyncio.create_task(run(*arguments, **options))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            return await work

    return run_shielded


class DriverWorkflow:
    def __init__(self) -> None:
        self._woken = False
        self._latest_generation = 0
        self._withdrawn = False
        self._is_recorded = True
        """This stays true while all that the run has read from the log was settled before the run began."""
        self._pause_seconds = FIRST_PAUSE_SECONDS
        self._sleep_seconds = FIRST_SLEEP_SECONDS

    @workflow.signal(name=WAKE_SIGNAL)
    def wake(self, generation: int = 0) -> None:
        self._woken = True
        self._latest_generation = max(self._latest_generation, generation)

    def _must_withdraw(self) -> bool:
        return workflow.cancellation_reason() is not None and not self._withdrawn

    def _history_is_long(self) -> bool:
        info = workflow.info()
        if info.get_current_history_length() <= MAX_HISTORY_EVENTS:
            return False
        if self._withdrawn:
            return workflow.patched("bound-a-withdrawn-run")
        if info.cron_schedule and workflow.patched("keep-a-cron-firing"):
            return info.get_current_history_length() > MAX_CRON_HISTORY_EVENTS
        return True

    def _note(self, witness: str | None) -> None:
        self._is_recorded &= is_recorded(witness)

    async def _pause(self, summary: str) -> None:
        """Back off before another try at what has just failed."""
        seconds, self._pause_seconds = self._pause_seconds, min(self._pause_seconds * 2, LONGEST_PAUSE_SECONDS)
        await self._sleep(seconds, summary)

    async def _await_news(self, summary: str) -> None:
        """Sleep until a writer to the log sends a signal. The timer only bounds the delay if that signal is lost."""
        seconds, self._sleep_seconds = self._sleep_seconds, min(self._sleep_seconds * 2, LONGEST_SLEEP_SECONDS)
        await self._sleep(seconds, summary)

    async def _sleep(self, seconds: float, summary: str) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._woken or self._must_withdraw(), timeout=seconds, timeout_summary=summary
            )
        self._woken = False

    def _make_searchable(self, *values: tuple[SearchAttributeKey[str], str]) -> None:
        known = workflow.info().typed_search_attributes
        if updates := [key.value_set(value) for key, value in values if value and known.get(key) != value]:
            workflow.upsert_search_attributes(updates)  # pyright: ignore[reportUnknownMemberType]
