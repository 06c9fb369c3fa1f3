"""The estimate of a collective, within a slice or across slices."""

from collections.abc import Mapping
from math import prod

from ...core.errors import InvalidRequest
from ...core.inputs import read_choice
from ...hardware.costs import chip_of
from ...hardware.parts import AXES
from .mesh import Mesh, twisted_traffic
from .quantities import in_range, read_axes, read_size
from .working import Estimate, Working, number

KINDS = ("all-gather", "reduce-scatter", "all-reduce", "all-to-all")


def estimate_collective(
    kind: str,
    accelerator: str,
    size: float | str,
    *,
    topology: str | None = None,
    axes: str | None = None,
    sharded: str | None = None,
    wraparound: bool | None = None,
    twisted: bool = False,
    slices: int = 1,
    constants: Mapping[str, float] | None = None,
) -> Estimate:
    """Estimate the least time that a collective takes.

    `size` is that of the whole array. It shrinks along any axis in `sharded` that the collective does not run over.
    """
    kind, chip = read_choice(KINDS, kind, "collective"), chip_of(accelerator, constants)
    if twisted and wraparound is False:
        raise InvalidRequest("A twist is a way of wrapping around, so it cannot go without wraparound.")
    mesh = Mesh.of(accelerator, topology, wraparound, twisted)
    work = Working(chip)
    whole = read_size(size)
    if in_range("A number of slices", slices) > 1:
        if axes or sharded:
            raise InvalidRequest(
                "Across slices, the array is taken to be spread over each slice's chips. Name no axes."
            )
        _across_slices(work, kind, work.let("bytes", str(size), whole, "B"), mesh.shape.chips, slices)
        return work.overlapped(f"{kind} across {slices:,} slices of {mesh.shape}")
    named = read_axes(axes, mesh.dims) if axes else range(len(mesh.dims))
    over = [axis for axis in named if mesh.dims[axis] > 1]
    if not over:
        raise InvalidRequest(f"{mesh.shape} is one chip long on those axes, so nothing crosses a link.")
    parts = prod(mesh.dims[axis] for axis in (read_axes(sharded, mesh.dims) if sharded else ()) if axis not in over)
    volume = work.let("bytes", f"{size} / {parts}" if parts > 1 else str(size), whole / parts, "B")
    if kind == "all-to-all":
        _all_to_all(work, volume, mesh, over)
    else:
        _gather(work, volume, mesh, over, passes=2 if kind == "all-reduce" else 1)
    described = (f"{AXES[axis]} ({'ring' if mesh.wraps[axis] else 'line'} of {mesh.dims[axis]})" for axis in over)
    return work.overlapped(f"{kind} on {mesh.shape}, over {', '.join(described)}")


def _latency(work: Working, hops: int, passes: int = 1) -> None:
    hop_seconds = work.chip.hop_seconds
    work.stage("latency", f"{passes * hops} hops x {number(hop_seconds)}", passes * hops * hop_seconds)


def _gather(work: Working, volume: float, mesh: Mesh, over: list[int], passes: int) -> None:
    """Bound a gather by a corner chip.

    Every chip must receive the others' shards, and a corner chip has the fewest links for that.
    """
    chips, links = prod(mesh.dims[axis] for axis in over), sum(map(mesh.links_along, over))
    is_torus = all(mesh.wraps[axis] for axis in over)
    # On rings the usual formula counts a chip's own shard too.
    share, share_text = (1.0, "") if is_torus else ((chips - 1) / chips, f" x {chips - 1}/{chips}")
    formula = f"{'2 passes x ' if passes > 1 else ''}{number(volume)}{share_text}"
    received = work.let("bytes_received", formula, passes * volume * share, "B")
    _latency(work, sum(map(mesh.farthest_along, over)), passes)
    work.moving("ICI", received, work.chip.ici_rate, links)
    if not is_torus and over[1:]:
        work.notes.append("Over several axes without wraparound, this is our own bound: a corner chip's links.")
    if mesh.shape.twisted:
        work.notes.append("A twist adds no links, so it does not speed this collective up.")


def _all_to_all(work: Working, volume: float, mesh: Mesh, over: list[int]) -> None:
    chips = prod(mesh.dims[axis] for axis in over)
    if mesh.shape.twisted and len(over) == len(mesh.dims):
        pairs, hops = twisted_traffic(mesh.dims)
        load = work.let("peak_link_load", "over all shortest paths of the twisted torus", float(pairs), "pairs")
    else:
        # An axis without wraparound puts twice the load of a ring on its busiest link.
        length = max(mesh.dims[axis] * (1 if mesh.wraps[axis] else 2) for axis in over)
        load = work.let("peak_link_load", f"{chips:,} x {length} / 8", chips * length / 8, "pairs")
        hops = sum(map(mesh.farthest_along, over))
        if mesh.shape.twisted:
            work.notes.append("The twist is counted only in an all-to-all over all three axes.")
    busiest = work.let(
        "bytes_on_that_link", f"{number(load)} x {number(volume)} / {chips:,}^2", load * volume / chips**2, "B"
    )
    _latency(work, hops)
    work.moving("ICI", busiest, work.chip.ici_rate)


def _across_slices(work: Working, kind: str, volume: float, chips: int, slices: int) -> None:
    factor, text = {"all-reduce": (2, "2 x "), "all-to-all": (1 / slices, f"1/{slices} x ")}.get(kind, (1, ""))
    sent = factor * volume * (slices - 1) / slices
    work.let("bytes_a_slice_sends", f"{text}{number(volume)} x {slices - 1}/{slices}", sent, "B")
    work.moving("PCIe", sent, work.chip.pcie_rate, chips)
    work.moving("DCN", sent, work.chip.dcn_rate, chips)
    if kind != "all-to-all":
        formula = f"{text}{number(volume)} / ({chips:,} x {number(work.chip.dcn_rate)})"
        work.let("many_slices_seconds", formula, factor * volume / (chips * work.chip.dcn_rate), "s")
    work.notes.append("This is the stage between slices. Its latency, and the stages within a slice, are not counted.")
