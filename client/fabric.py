"""`client.fabric`: what the hardware itself holds, whatever the log says."""

import asyncio
from dataclasses import dataclass

from ..domain.hardware.parts import Part, PartKind, find_part, parts_inside
from ..domain.hardware.pods import TpuPod, pod_of
from ..domain.views.slices import VmStatus
from .connection import Connection


@dataclass(frozen=True, slots=True)
class SwitchView:
    id: str
    pod: str
    index: int
    healthy: bool


@dataclass(frozen=True, slots=True)
class CircuitView:
    pod: str
    switch: int
    plus: str
    minus: str
    slice: str
    generation: int
    """This generation made the circuit. A circuit that a change did not need to touch keeps its older generation."""


@dataclass(frozen=True, slots=True)
class FabricVm:
    name: str
    host: str
    status: VmStatus
    slice: str
    generation: int


@dataclass(frozen=True, slots=True)
class PartView:
    id: str
    kind: PartKind
    healthy: bool


@dataclass(frozen=True, slots=True)
class FabricState:
    pods: list[TpuPod]
    switches: list[SwitchView]
    circuits: list[CircuitView]
    vms: list[FabricVm]


class FabricReader:
    def __init__(self, connection: Connection) -> None:
        self._fabric = connection.fabric

    async def show(self) -> FabricState:
        return await asyncio.to_thread(self._show)

    async def parts(self, id: str | None = None) -> list[PartView]:
        """List the pods, or the parts inside a pod, cube or host. These are the ids that faults and drains take."""
        return await asyncio.to_thread(self._parts, id)

    def _show(self) -> FabricState:
        pods, inventory, broken = list(self._pods().values()), self._fabric.inventory(), self._broken()
        return FabricState(
            pods,
            [
                SwitchView(switch, pod.id, index, switch not in broken)
                for pod in pods
                for index, switch in enumerate(pod.switches)
            ],
            [CircuitView(pod_of(circuit.plus), *circuit) for circuit in inventory.circuits],
            [
                FabricVm(
                    vm.name,
                    vm.host,
                    VmStatus.RUNNING if vm.running else VmStatus.TERMINATED,
                    vm.slice,
                    vm.generation,
                )
                for vm in inventory.vms
            ],
        )

    def _parts(self, id: str | None) -> list[PartView]:
        pods, broken = self._pods(), self._broken()
        if id is None:
            parts = [Part(pod, PartKind.POD) for pod in pods]
        else:
            container = find_part(pods, id)
            parts = parts_inside(pods[container.pod], container) or [container]

        def is_healthy(part: Part) -> bool:
            """Tell whether nothing is broken among the part, what contains it, and what it contains."""
            return not any(
                f"{a}-".startswith(f"{b}-") for fault in broken for a, b in ((fault, part.id), (part.id, fault))
            )

        return [PartView(part.id, part.kind, is_healthy(part)) for part in parts]

    def _pods(self) -> dict[str, TpuPod]:
        return {name: site for name, site in self._fabric.sites().items() if isinstance(site, TpuPod)}

    def _broken(self) -> set[str]:
        return {fault.id for fault in self._fabric.faults() if fault.state == "ACTIVE"}
