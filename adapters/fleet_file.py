"""A fleet, from a file or from `--pod` options."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from ..domain.errors import InvalidRequest
from ..domain.hardware.pods import Pod, PodGroup, build_pods
from ..domain.inputs import Input, InvalidField
from ..domain.text import quoted
from .yaml_file import read_documents


class FleetFile(Input):
    pods: list[Any] = Field(min_length=1)


def read_fleet(path: Path | None, pod_options: Sequence[str]) -> list[Pod] | None:
    """None if neither is given."""
    if path is not None and pod_options:
        raise InvalidRequest("Give the fleet with --fleet or with --pod, not both.")
    groups = _read_file(path) if path is not None else [_read_option(option) for option in pod_options]
    return build_pods(groups) or None


def _read_file(path: Path) -> list[PodGroup]:
    documents = read_documents(path)
    if not documents:
        raise InvalidRequest(f"{path}: is empty. List the fleet's pods under `pods:`.")
    groups: list[PodGroup] = []
    for document in documents:
        where: list[str | int] = []
        try:
            for index, entry in enumerate(FleetFile.parse(document.value).pods):
                where = ["pods", index]
                groups.append(PodGroup.parse(entry))
        except InvalidRequest as error:
            field = error.path if isinstance(error, InvalidField) else ()
            raise document.error([*where, *field], str(error)) from None
    return groups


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
