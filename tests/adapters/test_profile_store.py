"""The contract of `ProfileStore`."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import text

from slicewright.adapters.profiles.finder import Entry
from slicewright.adapters.profiles.reader import summarize
from slicewright.adapters.profiles.results import ProfileStore
from slicewright.domain.analysis.profiles.summary import HostSummary
from slicewright.domain.core.errors import StorageError
from tests.support.profiles import CASES

FILES = [Entry("/logs/a.xplane.pb", is_named=True), Entry(os.fsdecode(b"/logs/\xff")), Entry("/gone", error="No file.")]


@pytest.fixture
def open_store(location):
    """Each call opens the same store again, as another process would."""
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(ProfileStore(location)))


def test_a_summary_comes_back_whole_and_the_last_one_saved_stands(open_store):
    store, summary = open_store(), summarize(str(CASES / "multi_core" / "worker-0.xplane.pb"), all_cores=True)
    store.save("key", HostSummary(error="earlier"))
    store.save("key", summary)
    assert (open_store().summary("key"), store.find("another")) == (summary, None)


def test_a_damaged_summary_counts_as_missing(open_store):
    store = open_store()
    store.save("key", HostSummary())
    with store.database.writing() as connection:
        connection.execute(text("UPDATE profile_summaries SET data = :data"), {"data": b"\0"})
    assert store.find("key") is None
    with pytest.raises(StorageError, match="missing or damaged"):
        store.summary("key")


def test_of_racing_listings_one_stands_whole_whatever_its_file_names(open_store):
    stores = [open_store() for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        (count,) = set(threads.map(lambda n: stores[n].begin_batch("batch", FILES * (n + 1)), range(4)))
    assert stores[0].entries("batch") == FILES * (count // len(FILES))


def test_updating_or_forgetting_touches_only_those_files_of_that_batch(open_store):
    store = open_store()
    for batch in ("batch", "other"):
        store.begin_batch(batch, FILES)
    settled = FILES[1]._replace(key="key", reused=True)
    store.update_entries("batch", 1, [settled])
    assert (store.entries("batch"), store.entries("batch", 1, 2)) == ([FILES[0], settled, FILES[2]], [settled])
    assert (store.progress("batch"), store.progress("other")) == ((2, 3), (1, 3))
    store.forget_batch("batch")
    assert (store.entries("batch"), store.progress("batch"), store.entries("other")) == ([], (0, 0), FILES)
