"""The base of everything that arrives from outside, with errors that name the field and the fix."""

import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Annotated, Any, Self, TypeVar, cast, get_args

import msgspec
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError, to_json

from .errors import InvalidRequest, suggestion
from .text import quoted

_Choice = TypeVar("_Choice", bound=str)


class InvalidField(InvalidRequest):
    """Bad input in one field. `path` leads to the field, so that a reader of files can name its line."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


@contextmanager
def at_field(*path: str | int) -> Generator[None]:
    """Blame the field at `path` for any `InvalidRequest` that the block raises."""
    try:
        yield
    except InvalidRequest as error:
        raise InvalidField(str(error), *path) from None


def json_size(value: object) -> int:
    """Return the bytes that a value takes in the log, or in one of Temporal's payloads."""
    return len(to_json(value, bytes_mode="base64", fallback=str))


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise PydanticCustomError("int_type", "Input should be a whole number")
    return value


WholeNumber = Annotated[int, BeforeValidator(_not_a_flag)]
Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def read_choice(choices: Iterable[_Choice], text: str, what: str) -> _Choice:
    """Return the choice that `text` names, in any letter case."""
    by_spelling = {choice.lower().replace("-", "_"): choice for choice in choices}
    if (choice := by_spelling.get(str(text).strip().lower().replace("-", "_"))) is None:
        known = by_spelling.values()
        raise InvalidRequest(
            f"{quoted(text)} is not a {what}.{suggestion(str(text), known)} Use one of {', '.join(known)}."
        )
    return choice


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


class Input(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, Mapping):
            required = [name for name, field in cls.model_fields.items() if field.is_required()] or cls.model_fields
            raise InvalidRequest(f"Expected an object with {', '.join(required)}, but got {quoted(value)}.")
        # Clients in other languages send null for a field that they leave unset.
        fields = {key: item for key, item in cast(Mapping[Any, Any], value).items() if item is not None}
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            details = sorted(error.errors(), key=lambda detail: detail["type"] == "missing")[:5]
            raise InvalidField(" ".join(map(cls._explain, details)), *details[0]["loc"]) from None

    @classmethod
    def of(cls, **fields: Any) -> Self:
        return cls.parse(fields)

    @classmethod
    def _fields_at(cls, path: Sequence[str | int]) -> list[str]:
        model: type[BaseModel] = cls
        for step in path:
            if field := model.model_fields.get(str(step)):
                model = _model_in(field.annotation) or model
        return list(model.model_fields)

    @classmethod
    def _explain(cls, detail: ErrorDetails) -> str:
        field = ".".join(map(str, detail["loc"]))
        if detail["type"] == "missing":
            return f"{field} is required."
        if detail["type"] in ("extra_forbidden", "invalid_key"):
            known = cls._fields_at(detail["loc"][:-1])
            hint = suggestion(str(detail["loc"][-1]), known) or f" The fields are {', '.join(known)}."
            return f"{quoted(field)} is not a field.{hint}"
        is_choice = detail["type"] in ("literal_error", "enum") and isinstance(detail["input"], str)
        hint = suggestion(detail["input"], re.findall(r"'([^']*)'", detail["msg"])) if is_choice else ""
        return f"{field} cannot be {quoted(detail['input'])}: {detail['msg'][0].lower()}{detail['msg'][1:]}.{hint}"


class Request(Input):
    """A workflow's argument. Requests that share a `request_id` take effect once."""

    request_id: str | None = Field(default=None, pattern=r"^[!-~]{1,200}$")

    def digest(self) -> str:
        """Sum up what is asked. Defaults are left out, so that a release which adds a field gets the same digest."""
        content = self.model_dump(mode="json", exclude_defaults=True, exclude={"request_id"})
        return sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:16]
