"""Every name that logs and Temporal's histories store, as lines that mention no Python class but the events."""

import dataclasses
import inspect
import typing
from enum import Enum
from importlib import import_module
from pkgutil import iter_modules

from pydantic import BaseModel
from temporalio import activity, workflow

from slicewright import activities
from slicewright.activities import conventions
from slicewright.domain.model.fleet import EVENT_TYPES
from slicewright.workflows.registry import WORKFLOWS


def activity_definitions():
    modules = (import_module(f"{activities.__name__}.{each.name}") for each in iter_modules(activities.__path__))
    classes = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    methods = (method for kind in classes for method in vars(kind).values() if inspect.isfunction(method))
    return list(filter(None, map(activity._Definition.from_callable, methods)))


def fields_of(kind):
    """A named tuple is stored as an array, so its fields are known by their places."""
    if not inspect.isclass(kind):
        return {}
    if issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        return {field.name: field.type for field in dataclasses.fields(kind)}
    return dict(enumerate(typing.get_type_hints(kind).values())) if issubclass(kind, tuple) else {}


def names_in(kind, path):
    if typing.get_origin(kind) is typing.Literal:
        yield from (f"{path} = {value}" for value in typing.get_args(kind))
    elif inspect.isclass(kind) and issubclass(kind, Enum):
        yield from (f"{path} = {member.value}" for member in kind)
    elif typing.get_args(kind):
        for argument in typing.get_args(kind):
            yield from names_in(argument, path)
    elif fields := fields_of(kind):
        for name, field in fields.items():
            yield from names_in(field, f"{path}.{name}")
    else:
        yield path


def stored_names():
    names = set()
    for name, kind in EVENT_TYPES.items():
        names |= {f"event {name}", *names_in(kind, f"event {name}")}
    for step in activity_definitions():
        names |= {f"activity {step.name}", *names_in(step.ret_type, f"activity {step.name} result")}
        for place, kind in enumerate(step.arg_types):
            names.update(names_in(kind, f"activity {step.name} argument {place}"))
    for flow in map(workflow._Definition.must_from_class, WORKFLOWS):
        names |= {f"workflow {flow.name}", *names_in(flow.ret_type, f"workflow {flow.name} result")}
        names |= {f"workflow {flow.name} signal {name}" for name in flow.signals}
        for name, query in flow.queries.items():
            names.update(names_in(query.ret_type, f"workflow {flow.name} query {name}"))
    names |= {f"search attribute {key.name}" for key in conventions.SEARCH_ATTRIBUTES}
    names |= {f"task queue {name}" for name in (conventions.TASK_QUEUE, conventions.PROFILE_QUEUE)}
    return names
