import shutil
from contextlib import closing
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import make_url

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


@pytest.mark.slow
def test_on_postgres_it_outlasts_grants_and_vacuums_but_not_a_restore_of_the_rows(tmp_path, database_url):
    home, role = made(Home(tmp_path, database=database_url)), f"reader_{uuid4().hex}"
    original = identity(home)
    with psycopg.connect(database_url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {role} IN ROLE pg_read_all_data")
        try:
            admin.execute("REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC")
            admin.execute("VACUUM (FULL, FREEZE) slicewright_events.events")
            as_reader = make_url(database_url).update_query_dict({"options": f"-crole={role}"})
            assert identity(Home(tmp_path, database=as_reader.render_as_string(hide_password=False))) == original
        finally:
            admin.execute(f"DROP ROLE {role}")
        # The object ids stay, as they may when a dump is restored on a new server.
        admin.execute("CREATE TEMP TABLE dump AS TABLE slicewright_events.events")
        admin.execute("TRUNCATE slicewright_events.events; INSERT INTO slicewright_events.events TABLE dump")
    assert identity(home) != original
