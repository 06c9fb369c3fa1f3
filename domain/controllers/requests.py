"""How a request becomes one event in the log, however often it is sent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..core.errors import Conflict
from ..core.events import Record
from ..core.inputs import Request
from ..model.fleet import Fleet
from ..model.transaction import Transaction

_Request = TypeVar("_Request", bound=Request)


@dataclass(frozen=True)
class RequestHandler(Generic[_Request]):
    decide: Callable[[Transaction, _Request, str], None]
    """This logs exactly one event under the request id that it is given, or raises with nothing logged."""
    matches: Callable[[Record, _Request, Fleet], bool]
    """This says whether a logged event could belong to this request, and not to another that used the same id."""

    def check_same(self, logged: Record, request: _Request, fleet: Fleet) -> None:
        if not self.matches(logged, request, fleet):
            raise Conflict(
                f"The request id {request.request_id} belongs to another request "
                f"({logged.event.subject}: {logged.event.summary()}). Give each request its own."
            )
