"""Finding resources by name. A project or location is needed only where the name is ambiguous."""

from collections.abc import Iterable

from ...core.errors import InvalidRequest, NotFound, suggestion
from ...core.text import listed, quoted
from .refs import Kind, Query, Ref, read_url
from .state import ComputeState, Group, Instance, instance_ref


def refs_of(compute: ComputeState, kind: Kind) -> list[Ref]:
    if kind is Kind.GROUP:
        return [group.ref for group in compute.groups.values()]
    if kind is Kind.INSTANCE:
        return [instance_ref(group, name) for group in compute.groups.values() for name in group.instances]
    return [resource.ref for resource in compute.resources.values() if resource.ref.kind is kind]


def find(compute: ComputeState, query: Query) -> Ref:
    return _only(query, refs_of(compute, query.kind))


def find_group(compute: ComputeState, query: Query) -> Group:
    return compute.groups[find(compute, query).path]


def find_instance(compute: ComputeState, query: Query) -> tuple[Group, Instance]:
    holders = {
        instance_ref(group, query.name): group for group in compute.groups.values() if query.name in group.instances
    }
    group = holders[_only(query, holders or refs_of(compute, Kind.INSTANCE))]
    return group, group.instances[query.name]


def follow_url(compute: ComputeState, url: str, kind: Kind, field: str, holder: Ref) -> Ref:
    """Find the resource that a field of `holder` refers to.

    It is in the holder's project unless the URL names another.
    """
    query = read_url(url, kind, field)
    refs = refs_of(compute, kind)
    if query.location is None:
        nearby = [ref for ref in refs if ref.name == query.name and ref.region in (None, holder.region)]
        beside = [ref for ref in nearby if ref.location == holder.location and ref.project == holder.project]
        refs = beside or nearby or refs
    try:
        return _only(Query(kind, query.name, query.project or holder.project, query.location), refs)
    except NotFound as error:
        advice = "If not, create it first." if str(error).endswith("?") else "Create it first."
        raise NotFound(f"Invalid value for field '{field}': {error} {advice}") from None


def _only(query: Query, refs: Iterable[Ref]) -> Ref:
    known = list(refs)
    matches = [ref for ref in known if query.matches(ref)]
    if len(matches) > 1:
        raise InvalidRequest(
            f"The {query.kind.noun} {query.name} is ambiguous: {listed([ref.path for ref in matches])}. "
            "Give its project, and its zone or region."
        )
    if matches:
        return matches[0]
    where = "/".join(filter(None, (query.project and f"projects/{query.project}", query.location)))
    elsewhere = [ref.path for ref in known if ref.name == query.name]
    hint = f" There is {listed(elsewhere)}." if elsewhere else suggestion(query.name, (ref.name for ref in known))
    raise NotFound(f"The {query.kind.noun} {quoted(query.name)} was not found{' in ' if where else ''}{where}.{hint}")
