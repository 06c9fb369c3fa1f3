from fractions import Fraction

import pytest

from tests.support.torus import chip_graph, measures, peak_link_load
from tests.support.world import World


def formed(topology, twisted=False):
    world = World(("v5p", 60))
    return world, world.create("s", "v5p", topology, twisted=twisted)


@pytest.mark.parametrize(
    ("topology", "twisted", "by_axis"),
    [
        ("4x4x8", False, ["0>0 1>1", "0>0 1>1", "0>1 1>0"]),
        ("4x4x8", True, ["0>1 1>0", "0>1 1>0", "0>1 1>0"]),
        ("4x8x8", False, ["0>0 1>1 2>2 3>3", "0>2 1>3 2>0 3>1", "0>1 1>0 2>3 3>2"]),
        ("4x8x8", True, ["0>3 1>2 2>1 3>0", "0>2 1>3 2>0 3>1", "0>1 1>0 2>3 3>2"]),
    ],
)
def test_every_switch_of_an_axis_holds_the_circuits_of_the_port_map(topology, twisted, by_axis):
    world, slice_ = formed(topology, twisted)
    number = slice_.cubes.index
    for switch in range(48):
        held = sorted(f"{number(c.plus)}>{number(c.minus)}" for c in world.circuits("s") if c.switch == switch)
        assert " ".join(held) == by_axis[switch // 16]


@pytest.mark.parametrize(
    ("topology", "twisted", "circuits", "links", "diameter", "mean_hops", "peak_load", "swapped"),
    [
        ("4x4x4", False, 48, 192, 6, Fraction(192, 63), 32, 48),
        ("4x4x8", False, 96, 384, 8, Fraction(512, 127), 128, 64),
        ("4x4x8", True, 96, 384, 6, Fraction(440, 127), 220 / 3, 96),
        ("4x8x8", False, 192, 768, 10, Fraction(1280, 255), 256, 80),
        ("4x8x8", True, 192, 768, 6, Fraction(1104, 255), 184, 96),
        ("8x8x8", False, 384, 1536, 12, Fraction(3072, 511), 512, 96),
    ],
)
def test_the_held_circuits_make_the_torus_before_and_after_a_swap(
    topology, twisted, circuits, links, diameter, mean_hops, peak_load, swapped
):
    world, slice_ = formed(topology, twisted)
    before = world.circuits("s")
    assert len(before) == circuits
    assert measures(chip_graph(slice_.cubes, before)) == (links, diameter, mean_hops)
    assert peak_link_load(chip_graph(slice_.cubes, before)) == pytest.approx(peak_load)

    world.break_(slice_.hosts[-1])
    world.settle()

    after = world.circuits("s")
    assert len(before - after) == len(after - before) == swapped
    assert measures(chip_graph(world.get("s").cubes, after)) == (links, diameter, mean_hops)


@pytest.mark.parametrize(
    ("topology", "twisted", "links"),
    [
        ("4x4x4", False, 32),
        ("4x4x8", False, 32),
        ("4x4x8", True, 64),
        ("4x8x8", False, 64),
        ("4x8x8", True, 128),
        ("8x8x8", False, 128),
    ],
)
def test_the_narrowest_plane_through_the_middle_cuts_the_bisection_links(topology, twisted, links):
    world, slice_ = formed(topology, twisted)
    graph = chip_graph(slice_.cubes, world.circuits("s"))
    sides = [int(side) for side in topology.split("x")]

    def in_first_half(chip, axis):
        number = slice_.cubes.index(chip[0])
        slot = (
            number // (sides[1] * sides[2] // 16),
            number // (sides[2] // 4) % (sides[1] // 4),
            number % (sides[2] // 4),
        )
        return 4 * slot[axis] + chip[1 + axis] < sides[axis] // 2

    cuts = [
        sum(in_first_half(chip, axis) and not in_first_half(other, axis) for chip in graph for other in graph[chip])
        for axis in range(3)
    ]
    assert min(cuts) == links


@pytest.mark.parametrize(("topology", "diameter"), [("8x8x16", 12), ("8x16x16", 12), ("12x12x24", 18)])
def test_larger_twisted_tori_are_symmetric_with_a_diameter_of_one_and_a_half_short_sides(topology, diameter):
    world, slice_ = formed(topology, twisted=True)
    assert measures(chip_graph(slice_.cubes, world.circuits("s")))[1] == diameter


@pytest.mark.parametrize("topology", ["4x4x8", "4x8x8"])
def test_twisting_a_live_slice_replaces_64_circuits(topology):
    world, before = formed(topology)
    plain = world.circuits("s")
    after = world.reconfigure("s", twisted=True)
    assert after.hosts == before.hosts
    assert len(world.circuits("s") - plain) == 64


def test_a_sub_slice_has_no_circuits_and_no_wraparound():
    world, slice_ = formed("2x4x4")
    assert world.circuits("s") == set()
    assert slice_.wraparound == [False, False, False]
