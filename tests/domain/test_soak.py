from collections import Counter

import pytest

from tests.domain import soak


@pytest.mark.slow
def test_a_short_soak_runs_each_machine_and_does_enough():
    *_, (_, passed) = soak.soak(steps=7_000, first_seed=0)
    assert set(passed) == {"slices", "rollouts", "workloads"}


def test_a_soak_in_which_nothing_happens_fails(monkeypatch):
    idle = soak.Machine("slices", lambda seed: Counter(), 1, soak.SLICES.least_per_run)
    monkeypatch.setattr(soak, "TURNS", [idle])
    with pytest.raises(AssertionError, match=r"did too little.*RepairStarted: 0"):
        list(soak.soak(steps=100, first_seed=0))
