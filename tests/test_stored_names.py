"""Renaming something in Python must not rename it in a log or a history."""

import re
from pathlib import Path

from tests.support.stored_names import activity_definitions, stored_names

ROOT = Path(__file__).parent.parent
LISTS = sorted((ROOT / "tests/fixtures/stored_names").glob("*.txt"))
LISTED = {line for path in LISTS for line in path.read_text().splitlines()}


def test_every_name_that_was_ever_stored_is_still_read():
    assert "activity start_vms" in LISTED
    assert sorted(LISTED - stored_names()) == []


def test_every_stored_name_is_listed():
    assert sorted(stored_names() - LISTED) == [], "run `make histories`"


def test_no_activity_or_workflow_takes_its_name_from_python():
    source = "".join(
        path.read_text() for folder in ("activities", "workflows") for path in (ROOT / folder).glob("*.py")
    )
    assert re.findall(r"@(?:activity|workflow)\.(?:defn|signal|query|update)(?!\(name=).*\n.*", source) == []
    assert source.count("@activity.defn") == len(activity_definitions())
