"""Sizing a group for its simulated load, which is measured in fully busy VMs."""

import math
from datetime import datetime, timedelta

from ...model.compute import events
from ...model.compute.bodies import AutoscalingPolicy
from ...model.compute.state import ComputeState, Group
from .transitions import GroupTransaction


def autoscale(group_tx: GroupTransaction) -> None:
    group = group_tx.group
    policy = policy_in_force(group_tx.transaction.fleet.compute, group)
    if policy and (size := size_at(group, policy, group_tx.transaction.now)) != group.size:
        group_tx.emit(events.GroupResized(group_tx.ref, size, f"autoscaled for a load of {group.load:g}"))


def policy_in_force(compute: ComputeState, group: Group) -> AutoscalingPolicy | None:
    policy = compute.resource(group.autoscaler).autoscaling if group.autoscaler and not group.deleting else None
    return policy if policy and policy.mode != "OFF" else None


def size_at(group: Group, policy: AutoscalingPolicy, now: datetime) -> int:
    """Return the size for the peak load of the stabilisation window.

    A group therefore grows at once, and shrinks only after a whole window.
    """
    window = timedelta(seconds=policy.stabilization_period_sec)
    peak = max([group.load, *(load for load, ended_at in group.past_loads if now < ended_at + window)])
    # The ratio is rounded first, since 2.1 / 0.7 is a hair above 3 in floating point.
    size = math.ceil(round(peak / policy.cpu_utilization.utilization_target, 9))
    is_new = group.autoscaled_since is not None and now < group.autoscaled_since + window
    size = min(max(size, policy.min_num_replicas, group.size if is_new else 0), policy.max_num_replicas)
    return size if policy.mode == "ON" else max(size, group.size)


def next_resize_at(compute: ComputeState, group: Group) -> datetime | None:
    policy = policy_in_force(compute, group)
    if policy is None or group.autoscaled_since is None:
        return None
    window = timedelta(seconds=policy.stabilization_period_sec)
    ends = sorted(time + window for time in (group.autoscaled_since, *(ended_at for _, ended_at in group.past_loads)))
    return next((time for time in ends if time > group.changed_at and size_at(group, policy, time) != group.size), None)
