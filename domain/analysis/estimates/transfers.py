"""The estimate of moving one array: between two chips, from the hosts, or to another slice."""

from collections.abc import Mapping

from ...core.errors import InvalidRequest
from ...core.inputs import read_choice
from ...core.text import counted, quoted
from ...hardware.costs import chip_of
from ...hardware.grid import Dims
from .mesh import Mesh, names_a_size
from .quantities import read_sides, read_size
from .working import Estimate, Working, number


def estimate_transfer(
    accelerator: str,
    size: float | str,
    *,
    over: str = "ici",
    topology: str | None = None,
    source: str | None = None,
    destination: str | None = None,
    wraparound: bool | None = None,
    constants: Mapping[str, float] | None = None,
) -> Estimate:
    """Estimate the least time to move `size` bytes.

    Over ICI, the default route is from the first chip to the farthest. Over PCIe, the slice's hosts feed the first
    chip. Over DCN, every chip of the slice sends its share.
    """
    chip, over = chip_of(accelerator, constants), read_choice(("ici", "pcie", "dcn"), over, "path")
    has_mesh = over == "ici" or topology or names_a_size(accelerator)
    mesh = Mesh.of(accelerator, topology, wraparound) if has_mesh else None
    work = Working(chip)
    size = work.let("bytes", str(size), read_size(size), "B")
    if over == "ici" and mesh:
        return _between_chips(work, size, mesh, source, destination)
    if source or destination:
        raise InvalidRequest("A source and a destination are chips, so they go only with a transfer over ICI.")
    if over == "pcie":
        gather_from_hosts(work, size, mesh)
        return work.overlapped(f"From host memory to one chip of {mesh.shape if mesh else chip.name}")
    chips = mesh.shape.chips if mesh else 1
    work.moving("PCIe", size, chip.pcie_rate, chips)
    work.moving("DCN", size, chip.dcn_rate, chips)
    return work.overlapped(f"From {counted(chips, f'{chip.name} chip')} to another slice")


def gather_from_hosts(work: Working, size: float, mesh: Mesh | None) -> None:
    """Add the stages in which each chip loads a share over its own PCIe link and forwards it to a corner chip."""
    chips = mesh.shape.chips if mesh else 1
    work.moving("PCIe", size, work.chip.pcie_rate, chips)
    if mesh and chips > 1:
        work.moving("ICI", size * (chips - 1) / chips, work.chip.ici_rate, mesh.corner_links())


def _between_chips(work: Working, size: float, mesh: Mesh, source: str | None, destination: str | None) -> Estimate:
    start = _chip_at(source, mesh) if source else (0,) * len(mesh.dims)
    farthest = tuple(
        (at + side // 2) % side if wraps else max(0, side - 1, key=lambda end, at=at: abs(end - at))
        for at, side, wraps in zip(start, mesh.dims, mesh.wraps, strict=True)
    )
    end = _chip_at(destination, mesh) if destination else farthest
    hops, links = mesh.route(start, end)
    if not hops:
        raise InvalidRequest("The source and the destination are the same chip, so nothing crosses a link.")
    work.let("hops", f"{start} to {end}, {'with' if any(mesh.wraps) else 'without'} wraparound", hops)
    work.let("links", "those that begin a shortest path", links)
    first = work.stage("latency", f"{hops} x {number(work.chip.hop_seconds)}", hops * work.chip.hop_seconds)
    rest = work.moving("ICI", size, work.chip.ici_rate, links)
    work.notes.append("The first byte arrives after the latency, and the last after both times together.")
    return work.conclude(f"From chip {start} to chip {end} of {mesh.shape}", first + rest)


def _chip_at(text: str, mesh: Mesh) -> Dims:
    point = read_sides(text, "a chip's position")
    if len(point) != len(mesh.dims) or any(at >= side for at, side in zip(point, mesh.dims, strict=False)):
        last = ",".join(str(side - 1) for side in mesh.dims)
        raise InvalidRequest(f"{mesh.shape} has no chip at {quoted(text)}. Positions count from 0, up to {last}.")
    return point
