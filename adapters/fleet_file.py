"""A fleet, from a file or from `--pod` options."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ..domain.errors import InvalidRequest
from ..domain.groups.config import Reservation
from ..domain.groups.refs import check_resource_name
from ..domain.hardware.pods import Pod, PodGroup, build_pods
from ..domain.inputs import Input, InvalidField
from ..domain.text import quoted
from .yaml_file import read_documents


class FleetFile(Input):
    pods: list[Any] = Field(default_factory=list[Any])
    reservations: list[Any] = Field(default_factory=list[Any])


class ReservationEntry(Input):
    name: Annotated[str, AfterValidator(check_resource_name)]
    mode: Annotated[
        Literal["managed", "all-capacity"], BeforeValidator(lambda text: re.sub(r"[ _]", "-", str(text).lower()))
    ] = "managed"
    project: str | None = None
    zone: str | None = None


@dataclass(frozen=True, slots=True)
class FleetPlan:
    pods: list[Pod]
    reservations: tuple[Reservation, ...] = ()


def read_fleet(path: Path | None, pod_options: Sequence[str]) -> FleetPlan | None:
    """None if neither is given."""
    if path is None:
        return FleetPlan(build_pods(map(_read_option, pod_options))) if pod_options else None
    if pod_options:
        raise InvalidRequest("Give the fleet with --fleet or with --pod, not both.")
    documents = read_documents(path)
    if not documents:
        raise InvalidRequest(f"{path}: is empty. List the fleet's pods under `pods:`.")
    groups: list[PodGroup] = []
    reservations: dict[tuple[str | None, ...], Reservation] = {}
    for document in documents:
        where: list[str | int] = []
        try:
            listed = FleetFile.parse(document.value)
            for index, entry in enumerate(listed.pods):
                where = ["pods", index]
                groups.append(PodGroup.parse(entry))
            for index, entry in enumerate(listed.reservations):
                where = ["reservations", index]
                new = Reservation(**ReservationEntry.parse(entry).model_dump())
                if reservations.setdefault((new.name, new.project, new.zone), new) is not new:
                    raise InvalidRequest(f"The reservation {new.name} is listed twice. Keep one.")
        except InvalidRequest as error:
            field = error.path if isinstance(error, InvalidField) else ()
            raise document.error([*where, *field], str(error)) from None
    if not groups:
        raise documents[0].error(["pods"], "The fleet has no pod. List at least one under `pods:`.")
    return FleetPlan(build_pods(groups), tuple(reservations.values()))


def _read_option(option: str) -> PodGroup:
    accelerator, *settings = (piece.strip() for piece in option.split(","))
    fields = {"accelerator": accelerator}
    try:
        for setting in filter(None, settings):
            key, equals, value = (piece.strip() for piece in setting.lower().partition("="))
            if not equals or key in fields:
                raise InvalidRequest("Write it as tpu7x,cubes=8,count=2, with each setting once.")
            fields[key] = value
        return PodGroup.parse(fields)
    except InvalidRequest as error:
        raise InvalidRequest(f"--pod {quoted(option)}: {error}") from None
