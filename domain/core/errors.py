"""The errors that users meet, and their form in the log and in Temporal."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class SlicewrightError(Exception):
    """The base of every error whose message is written for the user. `cause` is a word for programs to act on."""

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause


class InvalidRequest(SlicewrightError):
    """The input is wrong, whatever state the fleet is in."""


class NotFound(SlicewrightError):
    """Nothing has that name."""


class Conflict(SlicewrightError):
    """The request is at odds with what exists or is under way."""


class DoesNotFit(SlicewrightError):
    """There is no room. `cause` is `capacity`, `fragmentation`, `health` or `queue`."""


class OperationFailed(SlicewrightError):
    """The request was accepted but did not reach its goal."""


class WaitTimedOut(SlicewrightError, TimeoutError):
    """The caller's patience ran out. The operation itself goes on."""


class StackUnreachable(SlicewrightError):
    """No stack is running, or it does not answer."""


class StorageError(SlicewrightError):
    """A store cannot be used as it stands: it is damaged, too new, or out of step with the other."""


class StorageBusy(StorageError):
    """A store is locked or full for now, so the same call may succeed later."""


_ERROR_TYPES = {kind.__name__: kind for kind in SlicewrightError.__subclasses__()}


@dataclass(frozen=True, slots=True)
class Failure:
    """An error as data."""

    type: str
    message: str
    cause: str | None = None

    @staticmethod
    def of(error: SlicewrightError) -> "Failure":
        public = next(
            (kind.__name__ for kind in type(error).__mro__ if kind.__name__ in _ERROR_TYPES),
            "OperationFailed",
        )
        return Failure(public, str(error), error.cause)

    def as_error(self) -> SlicewrightError:
        return _ERROR_TYPES.get(self.type, OperationFailed)(self.message, self.cause)


def closest(typed: str, known: Iterable[str]) -> list[str]:
    """The one of `known` that is close to what was typed, or the few that are equally so."""
    typed, spellings = typed.lower()[:100], {name.lower(): name for name in known}
    matches = get_close_matches(typed, spellings, n=1, cutoff=0.7)
    if not matches and len(typed) == 3:  # One wrong letter in three already falls below the cutoff.
        matches = sorted(name for name in spellings if len(name) == 3 and sum(map(str.__ne__, name, typed)) == 1)
    return [spellings[name] for name in matches[:3]]


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to an error when one of `known` is close to what was typed."""
    matches = closest(typed, known)
    return f" Did you mean {' or '.join(matches)}?" if matches else ""
