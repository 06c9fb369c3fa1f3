"""What a pod set asks of a topology."""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["required", "preferred", "unconstrained"]


Policy = Literal["tightest", "roomiest"]


@dataclass(frozen=True, slots=True)
class Layer:
    """Pods come in slices of `size`, each inside one domain of `level`."""

    level: str
    size: int


@dataclass(frozen=True, slots=True)
class TopologyRequest:
    mode: Mode = "unconstrained"
    level: str | None = None
    layers: tuple[Layer, ...] = ()
    """The widest layer comes first."""

    @property
    def levels(self) -> list[str]:
        return [*filter(None, [self.level]), *(layer.level for layer in self.layers)]
