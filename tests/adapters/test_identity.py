import shutil
from contextlib import closing

import pytest

from slicewright.adapters.archive import export_fleet, import_fleet
from slicewright.adapters.fleet_file import FleetPlan
from slicewright.adapters.home import Home
from slicewright.adapters.settings import Settings
from slicewright.workers.stack import StackOptions, prepare_stores
from tests.support.homes import STORED_HOMES, restore
from tests.support.world import pods


def made(home):
    prepare_stores(home, Settings(), StackOptions(FleetPlan(pods("v6e")))).close()
    return home


def identity(home):
    with closing(home.open_stores()) as stores:
        return stores.identify()


def test_a_home_of_the_first_release_has_a_name_that_never_changes(tmp_path):
    assert identity(Home(restore(STORED_HOMES[0], tmp_path))).name == "fond-zebra-06f3"


def test_two_fleets_of_the_same_hardware_have_different_names(tmp_path):
    assert identity(made(Home(tmp_path / "a"))).name != identity(made(Home(tmp_path / "b"))).name


def test_a_renamed_home_is_the_same_fleet_and_a_copied_one_is_not(tmp_path):
    original = identity(made(Home(tmp_path / "a")))
    assert identity(made(Home((tmp_path / "a").rename(tmp_path / "b")))) == original
    copy = identity(Home(shutil.copytree(tmp_path / "b", tmp_path / "c")))
    assert (copy.name, copy == original) == (original.name, False)


@pytest.mark.parametrize("on_postgres", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_import_keeps_the_name_and_is_another_copy(tmp_path, on_postgres, request):
    source = made(Home(tmp_path / "a"))
    target = Home(tmp_path / "b", database=request.getfixturevalue("database_url") if on_postgres else None)
    export_fleet(source, tmp_path / "export.gz")
    import_fleet(target, tmp_path / "export.gz", log_only=False)
    assert identity(target).name == identity(source).name
    assert identity(target) == identity(target) != identity(source)
