import pytest

from tests.chaos.run import run_chaos
from tests.support.postgres import LocalPostgres, skip_or_fail

pytestmark = pytest.mark.slow

BLOWS = ["workers killed", "workers frozen", "kills of Temporal", "kills of PostgreSQL", "workflows terminated"]


async def test_nothing_is_lost_or_leaked_through_one_blow_of_each_kind(temporal_binary, tmp_path):
    """Its seed sends enough requests twice that all five blows fall. The opening stages each of the happenings."""
    if not LocalPostgres.is_installed():
        skip_or_fail("PostgreSQL is not installed, and this test kills one of its own")
    report = await run_chaos(
        tmp_path, "postgresql", seed=7, operations=18, workers=2, operations_per_blow=4, longest_blow_seconds=1
    )
    assert report.findings == []
    needed = (*BLOWS, "hardware faults", "sent again on purpose", "creations and reconfigurations succeeded")
    assert [name for name in needed if not report.figures[name]] == []
    assert report.figures["accepted"] >= report.figures["operations"] / 3
