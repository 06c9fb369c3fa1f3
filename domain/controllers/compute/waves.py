"""What a wave of a group's work does, in words for Temporal's UI."""

from collections.abc import Sequence

from ...core.text import counted
from ...model.compute.state import CurrentAction, Group, Instance
from ...model.slices.desired_state import vm_names
from ...model.slices.spec import ChangeKind
from ...model.slices.state import Phase, Slice
from ..slices.repair import describe_repair

MOST_NAMES = 8


def describe_wave(group: Group, slices: Sequence[Slice]) -> str:
    """An example is `Start from v2: serve-{ab12,cd34}; delete from v1: serve-ef56`.

    A summary is cut short at its end, so new VMs go before old ones, and each template before its VMs.
    """
    names_by_action: dict[str, list[str]] = {}
    for slice_ in sorted(slices, key=lambda each: each.phase is not Phase.FORMING):
        if vms := [group.instances[name] for name in vm_names(slice_) if name in group.instances]:
            names_by_action.setdefault(_action(slice_, vms[0]), []).extend(vm.name for vm in vms)
    base = group.config.base_instance_name
    text = "; ".join(f"{action}: {_named(names, base)}" for action, names in names_by_action.items())
    return text[:1].upper() + text[1:]


def wave_repairs(group: Group, slices: Sequence[Slice]) -> bool:
    """Tell whether the wave repairs a slice in place, or re-creates a VM to repair it."""
    return any(slice_.change and slice_.change.kind is ChangeKind.REPAIR for slice_ in slices) or any(
        group.instances[name].repair_reason for slice_ in slices for name in vm_names(slice_) if name in group.instances
    )


def _action(slice_: Slice, vm: Instance) -> str:
    template = vm.version.template.name
    if repair := describe_repair(slice_):
        return f"repair ({repair})"
    if slice_.phase is Phase.FORMING:
        action = f"start from {template}"
    elif vm.action is CurrentAction.RECREATING:
        action = f"delete, to re-create from {template}"
    else:
        action = f"delete from {template}"
    return f"repair {vm.repair_reason}, so {action}" if vm.repair_reason else action


def _named(names: list[str], base: str) -> str:
    shown, rest = names[:MOST_NAMES], names[MOST_NAMES:]
    if len(shown) > 1 and all(name.startswith(f"{base}-") for name in shown):
        shown = [f"{base}-{{{','.join(name.removeprefix(f'{base}-') for name in shown)}}}"]
    return ", ".join(shown) + (f" and {counted(len(rest), 'other')}" if rest else "")
