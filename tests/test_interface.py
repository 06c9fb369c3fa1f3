"""`docs/interface.md` is the promise, so nothing may become public without being named there."""

import inspect
import re
from pathlib import Path
from unittest.mock import Mock

import slicewright.client
from slicewright.workflows.registry import WORKFLOWS

PAGE = (Path(__file__).parent.parent / "docs/interface.md").read_text()


def named_in(text):
    return set(re.findall(r"`(?:client\.)?(\w+)`", text))


def test_every_export_and_every_workflow_is_named():
    assert {*slicewright.client.__all__, *(each.__name__ for each in WORKFLOWS)} - named_in(PAGE) == set()


def test_the_table_of_the_sdk_has_each_call_and_no_other():
    rows = re.findall(r"^\| (`client\..+?) \| (.+) \|$", PAGE, re.MULTILINE)
    listed = {part: named_in(calls) for parts, calls in rows for part in named_in(parts)}
    client = slicewright.client.Client(Mock())
    parts = {name: part for name, part in inspect.getmembers(client) if name[0] != "_" and not callable(part)}
    assert listed == {
        name: {call for call, _ in inspect.getmembers(part, inspect.ismethod) if not call.startswith(("_", "start_"))}
        for name, part in parts.items()
    }
