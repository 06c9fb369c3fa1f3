"""What a wave of a group's work does, in words for Temporal's UI."""

from collections.abc import Sequence

from ...core.text import counted, listed
from ...model.compute.state import CurrentAction, Group, Instance
from ...model.slices.desired_state import vm_names
from ...model.slices.state import Phase, Slice
from ..slices.repair import describe_repair


def describe_wave(group: Group, slices: Sequence[Slice]) -> str:
    """Describe a wave, as in `Start serve-ab12 from v2; delete serve-cd34 of v1`."""
    names_by_action: dict[tuple[str, str], list[str]] = {}
    for slice_ in slices:
        vms = [group.instances[name] for name in vm_names(slice_) if name in group.instances]
        if vms:
            names_by_action.setdefault(_action(slice_, vms[0]), []).extend(vm.name for vm in vms)
    text = "; ".join(f"{verb} {_named(names)}{how}" for (verb, how), names in names_by_action.items())
    return text[:1].upper() + text[1:]


def _action(slice_: Slice, vm: Instance) -> tuple[str, str]:
    """Return the words that go before and after the names of the VMs."""
    template = vm.version.template.name
    if repair := describe_repair(slice_):
        return "repair", f" ({repair})"
    if vm.repair_reason:
        return "repair", f" from {template}, {vm.repair_reason}"
    if slice_.phase is Phase.FORMING:
        return "start", f" from {template}"
    return "delete", f", to re-create from {template}" if vm.action is CurrentAction.RECREATING else f" of {template}"


def _named(names: list[str]) -> str:
    return " and ".join(names) if len(names) <= 2 else f"{counted(len(names), 'VM')} ({listed(names, limit=2)})"
