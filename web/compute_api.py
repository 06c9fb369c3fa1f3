"""Compute Engine's REST paths, mapped to calls and reads. The rules are all in the domain."""

import json
import re
import uuid
from dataclasses import dataclass
from typing import Any, cast

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from ..client.compute import ComputeCalls
from ..client.connection import Connection
from ..domain.controllers.compute.inputs import ComputeCall
from ..domain.controllers.compute.requests import OWN_VERBS
from ..domain.core.errors import InvalidRequest, NotFound
from ..domain.core.text import quoted
from ..domain.model.compute.bodies import Json
from ..domain.model.compute.refs import LOCATION_PATTERN, PROJECT_PATTERN, Kind, Query, not_emulated, refusal
from .paging import page

_PATH = re.compile(
    rf"projects/(?P<project>{PROJECT_PATTERN})/(?P<location>{LOCATION_PATTERN}|aggregated)/(?P<collection>\w+)"
    r"(?:/(?P<name>[^/]+)(?:/(?P<method>[A-Za-z]{1,40})(?P<rest>/.*)?)?)?/?"
)
_WRITES = {"PATCH": "patch", "PUT": "update", "DELETE": "delete"}


@dataclass(frozen=True)
class Call:
    request: Request
    compute: ComputeCalls
    project: str
    location: str
    collection: str
    name: str | None
    method: str | None

    def query(self, kind: Kind) -> Query:
        return Query(kind, self.name or "", self.project, self.location)

    def listing(self, kind: str, items: list[Json], order: str = "name") -> Json:
        path = f"projects/{self.project}/{self.location}/{self.collection}"
        paged = page(
            items, "items", self.request.query_params, lambda item: item[order].rjust(20 if order == "id" else 0)
        )
        return {"kind": f"{kind}List", "id": path, "selfLink": self.compute.base + path} | paged


def compute_router(connection: Connection) -> APIRouter:
    router = APIRouter()

    async def handle(request: Request, version: str, path: str) -> JSONResponse:
        if version not in ("v1", "beta"):
            raise NotFound(f"There is no API version {quoted(version)}. Use v1.")
        parts = _PATH.fullmatch(path)
        if parts is None:
            raise not_emulated(f"{request.method} {quoted(path)}")
        # Links lead back here, so a script that follows one never leaves for Google.
        compute = ComputeCalls(connection, base=f"{request.base_url}compute/{version}/")
        call = Call(request, compute, *parts.group("project", "location", "collection", "name", "method"))
        return JSONResponse(await _route(call))

    router.add_api_route("/compute/{version}/{path:path}", handle, methods=["GET", "POST", *_WRITES])
    return router


async def _route(call: Call) -> Json:
    verb = call.request.method
    if call.location == "aggregated":
        raise not_emulated(f"{call.collection}.aggregatedList")
    if call.collection == "operations":
        return await _operations(call)
    if call.collection not in set(Kind):
        raise not_emulated(f"{call.collection}.{call.method or _WRITES.get(verb) or _plain_method(call)}")
    kind = Kind(call.collection)
    if call.location.partition("/")[0] not in kind.scopes:
        raise NotFound(f"There are no {kind} in {call.location}. They are in {' or '.join(kind.scopes)}.")
    if kind is Kind.GROUP and call.method == "listManagedInstances" and verb in ("POST", "GET"):
        instances = await call.compute.managed_instances(call.query(kind))
        return page(instances, "managedInstances", call.request.query_params, lambda item: item["name"])
    if kind is Kind.GROUP and call.method == "listErrors" and verb == "GET":
        errors = await call.compute.errors(call.query(kind))
        return page(errors, "items", call.request.query_params, lambda item: item["error"]["code"])
    if verb != "GET":
        return await call.compute.operate(await _compute_call(call, kind))
    if call.method:
        raise not_emulated(f"{kind}.{call.method}")
    if call.name:
        return await call.compute.get(call.query(kind))
    return call.listing(kind.api_kind, await call.compute.list(call.query(kind)))


def _plain_method(call: Call) -> str:
    return "insert" if call.request.method == "POST" else "get" if call.name else "list"


async def _operations(call: Call) -> Json:
    scope, asked = call.query(Kind.GROUP), (call.request.method, call.method)
    if asked == ("GET", None) and call.name is None:
        return call.listing("compute#operation", await call.compute.operations(scope), order="id")
    if asked in (("GET", None), ("POST", "wait")):
        return await call.compute.operation(scope)
    raise not_emulated(f"operations.{call.method or call.request.method.lower()}")


async def _compute_call(call: Call, kind: Kind) -> ComputeCall:
    parameters, http_verb = call.request.query_params, call.request.method
    verb = call.method or _WRITES.get(http_verb) or "insert"
    is_insert = verb == "insert"
    if (call.method and (http_verb != "POST" or verb in {*OWN_VERBS, *_WRITES.values(), "insert"})) or (
        is_insert and call.name
    ):
        raise not_emulated(f"{http_verb} on {kind}.{call.method or call.name}")
    if not call.name and not is_insert and (kind is not Kind.AUTOSCALER or verb == "delete"):
        raise NotFound(f"{http_verb} needs the name of a {kind.noun} in its path.")
    body = _read_json(await call.request.body()) if verb != "delete" else {}
    if verb == "resize":
        body = {"size": parameters.get("size")}
    # An autoscaler is the one resource whose changes name it in the query.
    name = call.name or (None if is_insert else parameters.get("autoscaler")) or body.get("name")
    if name is None:
        raise refusal("name", "It is required.", f"Name the {kind.noun}.")
    client_id = _read_request_id(parameters.get("requestId"))
    return ComputeCall.of(
        verb=verb,
        kind=kind,
        name=name,
        project=call.project,
        location=call.location,
        body=body,
        request_id=client_id and f"projects/{call.project}/requestId/{client_id}",
    )


def _read_json(data: bytes) -> Json:
    try:
        value: Any = json.loads(data) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The body is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequest("The body must be a JSON object.")
    return cast(Json, value)


def _read_request_id(text: str | None) -> str | None:
    try:
        if not text or uuid.UUID(text).int:
            return text.strip("{}").lower() if text else None
    except ValueError:
        pass
    raise refusal("requestId", f"{quoted(text)} is not a UUID other than zero.", "Make one with uuid4().")
