from datetime import timedelta
from types import SimpleNamespace

import pytest
from temporalio.common import RetryPolicy

from slicewright.workflows.create_slice import _lifetime


@pytest.mark.parametrize(
    ("run", "execution", "policy", "expected"),
    [
        (None, None, None, None),
        (10, None, None, 10),
        (10, 100, RetryPolicy(), 100),
        (10, None, RetryPolicy(), None),
        (10, None, RetryPolicy(maximum_attempts=3), 10 + 1 + 10 + 2 + 10),
        (10, 25, RetryPolicy(maximum_attempts=3), 25),
        (1, None, RetryPolicy(backoff_coefficient=1e300, maximum_attempts=4), 4 + 1 + 100 + 100),
    ],
)
def test_a_queued_creation_waits_as_long_as_its_workflow_can_live(run, execution, policy, expected):
    def duration(seconds):
        return seconds and timedelta(seconds=seconds)

    info = SimpleNamespace(run_timeout=duration(run), execution_timeout=duration(execution), retry_policy=policy)
    assert _lifetime(info) == duration(expected)
