"""The errors that users meet, and their form in the log and in Temporal."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

LONGEST_MESSAGE = 10_000


def clipped(message: str) -> str:
    """Cut the middle out of a long message, since its start says what is wrong and its end says what to do."""
    half = LONGEST_MESSAGE // 2 - 3
    return message if len(message) <= LONGEST_MESSAGE else f"{message[:half]} ... {message[-half:]}"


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
    """An error in a form that can be stored, or sent between processes."""

    type: str
    message: str
    cause: str | None = None

    @staticmethod
    def of(error: SlicewrightError) -> "Failure":
        public = next(
            (kind.__name__ for kind in type(error).__mro__ if kind.__name__ in _ERROR_TYPES),
            "OperationFailed",
        )
        return Failure(public, clipped(str(error)), error.cause)

    def as_error(self) -> SlicewrightError:
        return _ERROR_TYPES.get(self.type, OperationFailed)(self.message, self.cause)


def closest(typed: str, known: Iterable[str], *, one_slip: bool = False) -> list[str]:
    """Return the name in `known` that is closest to what was typed, or the few that are equally close.

    With `one_slip`, only a name that differs in letter case, or by one letter that is wrong, extra, missing or moved,
    is close. That suits a caller who does not know that `typed` is a mistake at all.
    """
    typed, spellings = typed.lower()[:100], {name.lower(): name for name in known}
    if one_slip:
        return [spellings[name] for name in spellings if name and _is_within_one_slip(typed, name)]
    matches = get_close_matches(typed, spellings, n=1, cutoff=0.7)
    if not matches and len(typed) == 3:  # One wrong letter in three already falls below the cutoff.
        matches = sorted(name for name in spellings if len(name) == 3 and sum(map(str.__ne__, name, typed)) == 1)
    return [spellings[name] for name in matches[:3]]


def _is_within_one_slip(typed: str, name: str) -> bool:
    if abs(len(name) - len(typed)) > 1:
        return False
    # difflib matches greedily, so with repeated letters (qeuue for queue) only one direction finds the best match.
    cutoff = (len(name) - 1) / len(name)
    return bool(get_close_matches(typed, [name], cutoff=cutoff) or get_close_matches(name, [typed], cutoff=cutoff))


def suggestion(typed: str, known: Iterable[str]) -> str:
    """Return a sentence to append to an error, or nothing if no name in `known` is close to what was typed."""
    matches = closest(typed, known)
    return f" Did you mean {' or '.join(matches)}?" if matches else ""
