"""One request, while it is being decided."""

from collections.abc import Iterable

from ...core.errors import Conflict
from ...model.compute import events
from ...model.compute.lookup import find_group
from ...model.compute.refs import DEFAULT_PROJECT, DEFAULT_REGION, GLOBAL, Ref, refusal
from ...model.compute.state import Compute
from ...model.transaction import Draft
from .inputs import Command
from .transitions import GroupDraft


class Operation:
    """A handler checks everything first, then calls `accept`, and only then emits its effects."""

    def __init__(self, draft: Draft, command: Command, request_id: str) -> None:
        self.draft = draft
        self.command = command
        self.body = command.body
        self.request_id = request_id
        self.position = 0

    @property
    def compute(self) -> Compute:
        return self.draft.fleet.compute

    def group(self) -> GroupDraft:
        group = find_group(self.compute, self.command.query)
        if group.deleting:
            raise Conflict(f"The group {group.ref.name} is being deleted.", cause="resourceNotReady")
        return GroupDraft(self.draft, group.ref)

    def assumed_ref(self, project: str = DEFAULT_PROJECT, region: str = DEFAULT_REGION) -> Ref:
        """The command's resource, in these defaults where it names no project or location."""
        command = self.command
        usual = {GLOBAL: GLOBAL, "regions": f"regions/{region}", "zones": f"zones/{region}-a"}[command.kind.scopes[0]]
        return Ref(command.kind, command.project or project, command.location or usual, command.name)

    def new_ref(self, project: str = DEFAULT_PROJECT, region: str = DEFAULT_REGION) -> Ref:
        ref = self.assumed_ref(project, region)
        if ref.location.partition("/")[0] not in ref.kind.scopes:
            raise refusal(
                "location", f"A {ref.kind.noun} cannot be in {ref.location}.", f"Use {' or '.join(ref.kind.scopes)}."
            )
        if ref.path in self.compute.resources or ref.path in self.compute.groups:
            raise Conflict(f"The resource '{ref.path}' already exists.", cause="alreadyExists")
        return ref

    def accept(self, ref: Ref, awaits: events.Awaits = "nothing", warnings: Iterable[str] = ()) -> None:
        accepted = events.OperationAccepted(ref, self.command.verb, awaits, tuple(dict.fromkeys(warnings)))
        self.position = self.draft.emit(accepted, request_id=self.request_id)

    def emit(self, event: events.ComputeEvent) -> None:
        self.draft.emit(event, cause=self.position)

    def drive(self, ref: Ref, awaits: events.Awaits, *, supersedes: bool = False) -> None:
        """Become the group's driver, unless that would take a rollout from the workflow that shows its progress."""
        if supersedes or self.compute.groups[ref.path].driver_awaits != "rollout":
            self.emit(events.GroupDriverAssigned(ref, self.request_id, awaits))

    def accept_and_drive(self, ref: Ref, awaits: events.Awaits = "rest", warnings: Iterable[str] = ()) -> None:
        self.accept(ref, awaits, warnings)
        self.drive(ref, awaits)
