"""What tells one fleet from another."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class FleetIdentity:
    name: str
    """The name follows from the log's first event, so every copy of the log has it."""
    copy: str
    """This tells apart the stores that hold a log of that name, since a copy goes its own way once it is written to."""
    log: str = field(default="", compare=False)
    """This says where the log is, for people only. Two machines may reach one log by different addresses."""

    @property
    def id(self) -> str:
        return f"{self.name}/{self.copy}"

    def __str__(self) -> str:
        return f"{self.id} at {self.log}" if self.log else self.id
