"""An estimate, and the lines that lead to it."""

from dataclasses import dataclass, field

from ...hardware.costs import Chip

_UNITS_OF_TIME = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    formula: str
    """The formula is shown with its numbers filled in."""
    value: float
    unit: str

    def shown(self) -> str:
        return show_seconds(self.value) if self.unit == "s" else f"{number(self.value)} {self.unit}".strip()


@dataclass(frozen=True, slots=True)
class Estimate:
    title: str
    seconds: float | None
    """This is the least possible time, or None if the question was not about time."""
    bottleneck: str
    figures: dict[str, float | bool | None]
    """This holds each step's value by its name, and verdicts such as `fits`."""
    working: list[Step]
    notes: list[str]
    chip: Chip


@dataclass(slots=True)
class Working:
    chip: Chip
    steps: list[Step] = field(default_factory=list[Step])
    stages: dict[str, float] = field(default_factory=dict[str, float])
    verdicts: dict[str, bool | None] = field(default_factory=dict[str, bool | None])
    notes: list[str] = field(default_factory=list[str])

    def let(self, name: str, formula: str, value: float, unit: str = "") -> float:
        self.steps.append(Step(name, formula, value, unit))
        return value

    def stage(self, resource: str, formula: str, seconds: float) -> float:
        """Record the time spent on one resource. The slowest stage is reported as the bottleneck."""
        self.stages[resource] = seconds
        return self.let(f"{resource.lower()}_seconds", formula, seconds, "s")

    def moving(self, resource: str, amount: float, rate: float, ways: int = 1) -> float:
        divisor = number(rate) if ways == 1 else f"({ways:,} x {number(rate)})"
        return self.stage(resource, f"{number(amount)} / {divisor}", amount / (ways * rate))

    def check_fit(self, what: str, size: float, memory: str, capacity: float | None) -> None:
        self.verdicts["fits"] = None if capacity is None else size <= capacity
        if capacity is None:
            self.notes.append(f"Whether {what} fit is not known: give {memory}'s size as the constant vmem_bytes.")
        else:
            verb = "fit" if size <= capacity else "do not fit"
            self.notes.append(f"{what.capitalize()} {verb} in {memory}: {number(size)} of {number(capacity)} bytes.")

    def overlapped(self, title: str) -> Estimate:
        """Conclude an estimate whose stages run at once, so that the slowest sets the time."""
        return self.conclude(title, max(self.stages.values()))

    def conclude(self, title: str, seconds: float | None, bottleneck: str | None = None) -> Estimate:
        figures = {step.name: step.value for step in self.steps} | self.verdicts
        bottleneck = bottleneck or max(self.stages, key=self.stages.__getitem__)
        return Estimate(title, seconds, bottleneck, figures, self.steps, self.notes, self.chip)


def number(value: float) -> str:
    if abs(value) < 1e7 and (value == int(value) or abs(value) >= 1e3):
        return f"{value:,.0f}"
    return f"{value:.4g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def show_seconds(seconds: float) -> str:
    size, unit = next((each for each in _UNITS_OF_TIME if seconds >= each[0]), _UNITS_OF_TIME[-1])
    return f"{number(seconds / size)} {unit}"
