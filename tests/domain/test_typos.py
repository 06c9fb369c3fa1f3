import pytest

from slicewright.domain.core.errors import closest


@pytest.mark.parametrize("typed", ["Parallelism", "paralelism", "parallellism", "parallelizm", "parallelsim"])
def test_one_slip_is_close(typed):
    assert closest(typed, ["completions", "parallelism"], one_slip=True) == ["parallelism"]


def test_a_swap_among_repeated_letters_is_one_slip():
    assert closest("clusterQeuue", ["clusterQueue"], one_slip=True) == ["clusterQueue"]


@pytest.mark.parametrize(
    ("typed", "known"),
    [("paralelizm", "parallelism"), ("minReplicas", "maxReplicas"), ("gke-tpu-topology", "gke-tpu-slice-topology")],
)
def test_more_than_one_slip_is_close_only_for_what_is_known_to_be_a_mistake(typed, known):
    assert (closest(typed, [known]), closest(typed, [known], one_slip=True)) == ([known], [])
