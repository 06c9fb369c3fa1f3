"""Dividing a pod set's slices among domains. These slices are Kueue's groups of pods, and not TPU slices."""

from collections.abc import Iterable
from typing import Literal

from .counts import Counts
from .tree import Domain

Strategy = Literal["best-fit", "least-free", "roomiest"]
Taken = dict[Domain, int]


def in_order(counts: Counts, domains: Iterable[Domain], strategy: Strategy) -> list[Domain]:
    def key(domain: Domain) -> tuple[int, int, tuple[str, ...]]:
        count = counts.of[domain]
        return (
            count.slices * (1 if strategy == "least-free" else -1),
            count.pods * (strategy != "roomiest"),
            domain.path,
        )

    return sorted(domains, key=key)


def fill(counts: Counts, ordered: Iterable[Domain], wanted: int, strategy: Strategy) -> Taken:
    """Take room for `wanted` slices from the domains in order. The result holds fewer if the domains run out."""
    taken: Taken = {}
    unused = iter(ordered)
    for domain in unused:
        room = counts.of[domain].slices
        if room >= wanted:
            enough = (other for other in unused if counts.of[other].slices >= wanted) if strategy == "best-fit" else ()
            taken[min((domain, *enough), key=lambda other: counts.of[other].slices)] = wanted
            break
        if room:
            taken[domain] = room
            wanted -= room
    return taken


def lead_fill(counts: Counts, ordered: list[Domain], wanted: int, strategy: Strategy) -> tuple[Domain | None, Taken]:
    """Fill domains for a pod set with a leader. Return the leader's domain, and what the workers take."""
    leading = [domain for domain in ordered if counts.of[domain].leader_cost is not None]
    total = sum(counts.of[domain].pods for domain in ordered)
    head = next((domain for domain in leading if total - (counts.of[domain].leader_cost or 0) >= wanted), ordered[0])
    if counts.of[head].leader_cost is None:
        return None, {}
    room = counts.of[head].beside_leader
    if room >= wanted:
        enough = (domain for domain in leading if counts.of[domain].beside_leader >= wanted and strategy != "roomiest")
        chosen = min((head, *enough), key=lambda domain: counts.of[domain].beside_leader)
        return chosen, {chosen: wanted}
    others = in_order(counts, (domain for domain in ordered if domain is not head), strategy)
    return head, {head: room} | fill(counts, others, wanted - room, strategy)


def hand_down(counts: Counts, domain: Domain, pods: int) -> Taken:
    """Divide a domain's pods among its leaves, below the slice level. Children with the least room are filled first."""
    if not domain.children:
        return {domain: pods}
    taken: Taken = {}
    grain = counts.grains[len(domain.path)]
    for child in sorted(domain.children, key=lambda child: (counts.of[child].pods, child.path)):
        if share := min(pods, counts.of[child].pods // grain * grain):
            taken |= hand_down(counts, child, share)
            pods -= share
    return taken
