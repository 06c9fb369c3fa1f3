"""Requests that create, change, resize or delete a group."""

from collections.abc import Iterable
from typing import Any, cast

from ...core.errors import Conflict, InvalidRequest, NotFound
from ...model.compute import events
from ...model.compute.bodies import (
    ACTIONS,
    Action,
    GroupBody,
    Json,
    LoadBody,
    ResizeBody,
    SetTemplateBody,
    merge_patch,
    writable,
)
from ...model.compute.config import Goal, GroupConfig, Version
from ...model.compute.lookup import find, find_group, follow_url
from ...model.compute.refs import DEFAULT_PROJECT, DEFAULT_REGION, Kind, Query, Ref, read_url, refusal
from ...model.compute.state import Compute, Group, fingerprint
from .autoscaling import policy_in_force
from .call_context import Operation
from .configure import check_size, configure
from .inputs import UpdateRequest
from .templates import HEALTH_LABEL, is_never_healthy, reservation_warnings, update_action

_PERMANENT = ("name", "targetSizePolicy", "resourcePolicies", "distributionPolicy")


def insert_group(operation: Operation) -> None:
    body = merge_patch({}, writable(operation.body))
    ref = operation.new_ref(*_whereabouts(operation, GroupBody.parse(body)))
    config, size = configure(operation.compute, ref, body)
    operation.accept(ref, "rest", _warnings(operation.compute, config))
    operation.emit(events.GroupConfigured(ref, config))
    operation.emit(events.GroupResized(ref, size))
    operation.drive(ref, "rest")


def patch_group(operation: Operation) -> None:
    group = operation.group().group
    sent = operation.body.get("fingerprint")
    if sent and sent != fingerprint(group):
        message = f"The fingerprint is stale: {group.ref.name} has changed since it was read. Read it again."
        raise Conflict(message, cause="conditionNotMet")
    _patch(operation, group, writable(operation.body))


def set_template(operation: Operation) -> None:
    template = SetTemplateBody.parse(operation.body).instance_template
    _patch(operation, updatable(operation), {"versions": [{"instanceTemplate": template}]})


def start_update(operation: Operation) -> None:
    group, request = updatable(operation), UpdateRequest.parse(operation.body | {"name": operation.command.name})

    def version(url: str) -> Json:
        """A template that is in use keeps its version's name, so that its VMs count as up to date."""
        template = follow_url(operation.compute, url, Kind.TEMPLATE, "template", group.ref)
        in_use = [*group.config.goal.versions, *(instance.version for instance in group.instances.values())]
        return {"instanceTemplate": template.path, "name": next((v.name for v in in_use if v.template == template), "")}

    versions = [version(request.template)]
    if request.canary_template is not None:
        versions.append(version(request.canary_template) | {"targetSize": request.canary_size})
    policy = {
        "type": request.type,
        "maxSurge": request.max_surge,
        "maxUnavailable": request.max_unavailable,
        "replacementMethod": request.replacement_method,
        "minimalAction": request.minimal_action,
        "mostDisruptiveAllowedAction": request.most_disruptive_allowed_action,
        "minReadySec": request.min_ready_seconds,
    }
    given = {field: value for field, value in policy.items() if value is not None}
    _patch(operation, group, {"versions": versions, "updatePolicy": given})


def pause_update(operation: Operation) -> None:
    _patch(operation, updatable(operation), {"updatePolicy": {"type": "OPPORTUNISTIC"}})


def resume_update(operation: Operation) -> None:
    _patch(operation, updatable(operation), {"updatePolicy": {"type": "PROACTIVE"}})


def roll_back(operation: Operation) -> None:
    group = updatable(operation)
    goal, reached = group.config.goal, group.reached_goals
    is_rolling_back = reached[-1:] == (goal,) and not operation.group().census.is_reached
    earlier = [goal] if is_rolling_back else [each for each in reached if each != goal]
    target = earlier[-1] if earlier else Goal(goal.base)
    if target == goal and not is_rolling_back:
        raise Conflict(
            f"{group.ref.name} has never been stable on another template, so there is nothing to roll back to."
        )
    if target.base.template.path not in operation.compute.resources:
        raise NotFound(
            f"{group.ref.name} would roll back to {target}, which has been deleted. Update it to another template."
        )
    _patch(operation, group, {"versions": target.as_json(), "updatePolicy": {"type": "PROACTIVE"}})


def resize_group(operation: Operation) -> None:
    group, size = operation.group().group, ResizeBody.parse(operation.body).size
    check_resize(operation.compute, group, size, "size")
    operation.accept_and_drive(group.ref)
    if size != group.size:
        operation.emit(events.GroupResized(group.ref, size))


def set_load(operation: Operation) -> None:
    group, load = operation.group().group, LoadBody.parse(operation.body).load
    unheeded = (
        [] if policy_in_force(operation.compute, group) else ["No autoscaler is on, so the load changes nothing."]
    )
    operation.accept_and_drive(group.ref, warnings=unheeded)
    operation.emit(events.LoadChanged(group.ref, load))


def delete_group(operation: Operation) -> None:
    group = find_group(operation.compute, operation.command.query)
    if group.autoscaler and not operation.body.get("withAutoscaler"):
        message = f"The group '{group.ref.path}' is being used by '{group.autoscaler.path}'. Delete that first."
        raise Conflict(message, cause="resourceInUseByAnotherResource")
    operation.accept(group.ref, "deletion")
    operation.drive(group.ref, "deletion", supersedes=True)
    if group.autoscaler:
        operation.emit(events.AutoscalerLinked(group.ref, None))
        operation.emit(events.ResourceDeleted(group.autoscaler))
    if not group.deleting:
        operation.emit(events.GroupDeletionStarted(group.ref))


def take_over(operation: Operation) -> None:
    """The reconciler's request: drive whatever is under way."""
    group = operation.compute.groups.get(operation.assumed_ref().path)
    if group is None:
        operation.accept(operation.assumed_ref())
        return
    awaits = "deletion" if group.deleting else "rest"
    operation.accept(group.ref, awaits)
    operation.drive(group.ref, awaits, supersedes=True)


def updatable(operation: Operation) -> Group:
    group = operation.group().group
    if group.config.is_multi_host:
        raise _cannot_update("instanceTemplate")
    return group


def check_resize(compute: Compute, group: Group, size: int, field: str) -> None:
    check_size(group.config, size, field)
    if policy_in_force(compute, group):
        raise refusal(field, "The group's autoscaler sets its size.", "Change its limits, or turn it off first.")
    if group.config.bulk and 0 < group.size < size:
        rule = f"A BULK group grows only from size 0, and this has {group.size}."
        raise refusal(field, rule, f"Resize it to 0, and then to {size}.")


def check_actions(
    compute: Compute, old: Iterable[Version], new: list[Version], floor: Action, ceiling: Action, prefix: str
) -> None:
    for before, after in ((before, after) for before in dict.fromkeys(old) for after in new if before != after):
        action = update_action(compute.resource(before.template), compute.resource(after.template), floor)
        if ACTIONS.index(action) > ACTIONS.index(ceiling):
            rule = f"Going from {before.template.name} to {after.template.name} needs {action}, above {ceiling}."
            rule += " A TPU VM cannot be updated by RESTART, which becomes REPLACE." if ceiling == "RESTART" else ""
            raise refusal(f"{prefix}mostDisruptiveAllowedAction", rule, f"Raise it to {action}.")


def _patch(operation: Operation, group: Group, patch: Json) -> None:
    compute, old = operation.compute, group.config
    config, size = configure(compute, group.ref, _patched(compute, group, patch), before=old)
    changed = [field for field in {**old.body, **config.body} if old.body.get(field) != config.body.get(field)]
    if old.is_multi_host and changed:
        raise _cannot_update(changed[0])
    if permanent := next((field for field in _PERMANENT if field in changed), None):
        raise refusal(permanent, "It cannot be changed once the group exists.", "Create another group.")
    if size != group.size:
        check_resize(compute, group, size, "targetSize")
    if config.update.proactive:
        in_use = [*(instance.version for instance in group.instances.values()), *config.goal.versions]
        check_actions(
            compute, in_use, config.goal.versions, config.update.floor, config.update.ceiling, "updatePolicy."
        )
    awaits = "rollout" if config.update.proactive else "rest"
    warnings = _warnings(compute, config) if config.goal != old.goal else []
    named = str(patch.get("instanceTemplate") or "").rpartition("/")[2]
    if named and config.goal == old.goal and named != config.goal.base.template.name:
        warnings.append("instanceTemplate was ignored, since versions was sent too and overrides it.")
    operation.accept(group.ref, awaits, warnings)
    operation.drive(group.ref, awaits, supersedes=config.goal != old.goal)
    if changed:
        operation.emit(events.GroupConfigured(group.ref, config))
    if config.goal != old.goal:
        operation.emit(events.GoalChanged(group.ref, config.goal))
    if size != group.size:
        operation.emit(events.GroupResized(group.ref, size))


def _patched(compute: Compute, group: Group, patch: Json) -> Json:
    if patch.get("name", group.ref.name) != group.ref.name:
        raise refusal("name", "A group cannot be renamed.", "Leave it out.")
    body = merge_patch(group.config.body | {"targetSize": group.size}, patch)
    template: Any = patch.get("instanceTemplate")
    if isinstance(template, str) and "versions" not in patch:
        ref = follow_url(compute, template, Kind.TEMPLATE, "instanceTemplate", group.ref)
        if ref != group.config.goal.base.template:
            body.pop("versions")  # The stored ones would override it.
    if group.config.is_multi_host and (template or "versions" in patch):
        # Said first, since another template may break other rules, whose fixes would be of no use.
        urls = [each.instance_template for each in GroupBody.parse(body).versions] or [cast(str, template or "")]
        if [follow_url(compute, url, Kind.TEMPLATE, "versions", group.ref) for url in urls] != [
            group.config.goal.base.template
        ]:
            raise _cannot_update("instanceTemplate")
    return body


def _cannot_update(field: str) -> InvalidRequest:
    return refusal(field, "A multi-host group cannot be updated.", "Create another group, and delete this one.")


def _whereabouts(operation: Operation, sent: GroupBody) -> tuple[str, str]:
    """The project and region of a group that names none: those of its policy and template."""
    command = operation.command
    template = sent.versions[0].instance_template if sent.versions else sent.instance_template
    found: list[Ref] = []
    for url, kind in ((sent.resource_policies.workload_policy, Kind.POLICY), (template, Kind.TEMPLATE)):
        if url and not (command.project and command.location):
            query = read_url(url, kind, kind.noun)
            try:
                found.append(
                    find(operation.compute, Query(kind, query.name, query.project or command.project, query.location))
                )
            except NotFound:
                continue  # Reported, with its field, when the group is configured.
            except InvalidRequest:
                if command.project is None and command.location is None:
                    raise
    region = next((ref.region for ref in found if ref.region), DEFAULT_REGION)
    return found[0].project if found else DEFAULT_PROJECT, region


def _warnings(compute: Compute, config: GroupConfig) -> list[str]:
    unchecked = config.initial_delay_seconds and config.health_check is None
    warnings = ["The group has no health check, so its initial delay changes nothing."] if unchecked else []
    for template in (compute.resource(version.template) for version in config.goal.versions):
        warnings += reservation_warnings(compute, template, config.zone)
        if is_never_healthy(template.properties) and config.health_check is None:
            warnings.append(
                f"{template.ref.name} is labelled {HEALTH_LABEL}=never, but the group has no health check. "
                "As on Compute Engine, its VMs count as available once they run."
            )
    return warnings
