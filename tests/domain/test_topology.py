import random
from collections import Counter

import pytest

from slicewright.domain.model.kubernetes.nodes import Node, NodeFilter, Requirement, Taint, Toleration
from slicewright.domain.model.kubernetes.topology import Layer, TopologyRequest
from slicewright.domain.scheduling.topology.counts import Counts
from slicewright.domain.scheduling.topology.placer import Placer
from slicewright.domain.scheduling.topology.replacement import replace_node
from slicewright.domain.scheduling.topology.request import Demand, NoFit, shares_of
from slicewright.domain.scheduling.topology.tree import Tree
from tests.support.tas_cases import CASES, node_fields, vector


def thousandths(amounts):
    return {resource: amount * 1000 for resource, amount in amounts.items()}


def tree_of(case):
    nodes, failed = [], case.get("replace", {}).get("node")
    for node in case["nodes"]:
        name, labels, taints = node_fields(case, node)
        allocatable = thousandths(vector(case, node.get("allocatable", case["node_defaults"]["allocatable"])))
        usable = node.get("ready", True) and not node.get("cordoned") and name != failed
        other = thousandths(vector(case, node.get("other")))
        nodes.append(Node(name, labels, allocatable, tuple(Taint(**taint) for taint in taints), usable, other))
    tree = Tree(case["topology"], case["levels"], nodes, case["flavor"]["node_labels"])
    for node in case["nodes"]:
        tree.book(node["at"][3], tuple(thousandths(vector(case, node.get("used"))).items()), 1)
    return tree


def demand_of(case, pod_set, leader=None):
    layers = tuple(Layer(**layer) for layer in pod_set.get("slices", ()))
    mode = pod_set["mode"].replace("none", "unconstrained")
    tolerations = tuple(
        Toleration(**each) for each in [*case["flavor"]["tolerations"], *pod_set.get("tolerations", ())]
    )
    return Demand(
        pod_set["count"],
        shares_of(thousandths(pod_set["request"])),
        TopologyRequest(mode, pod_set.get("level"), layers),
        NodeFilter(tuple(pod_set.get("node_selector", {}).items()), (), tolerations),
        leader and shares_of(thousandths(leader["request"])),
    )


def solve(case):
    """A node for each pod of each pod set, or the no-fit."""
    placer, placed = Placer(tree_of(case)), {}
    for pod_set in case["pod_sets"]:
        if pod_set["name"] in placed:
            continue
        pair = [each for each in case["pod_sets"] if "group" in each and each["group"] == pod_set.get("group")]
        leader, workers = sorted(pair, key=lambda each: -each["count"])[::-1] if pair else (None, pod_set)
        demand, survivors = demand_of(case, workers, leader), []
        if replace := case.get("replace"):
            before = [node for node, pods in replace["previous"][workers["name"]] for _ in range(pods)]
            survivors = [node for node in before if node != replace["node"]]
            found = replace_node(placer, demand, survivors, len(before) - len(survivors))
        else:
            found = placer.place(demand)
        if isinstance(found, NoFit):
            return placer.tree, found
        for owner, assignment, shares in (
            (workers, found.workers, demand.per_pod),
            (leader, [(found.leader, 1)], demand.leader),
        ):
            if owner:
                nodes = placer.tree.nodes_for(assignment, shares)
                placed[owner["name"]] = sorted(survivors + nodes, key=placer.tree.paths.get) if survivors else nodes
                for node in nodes:
                    placer.tree.book(node, shares, 1)
    return placer.tree, placed


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['id']}-{case['kind']}")
def test_kueues_own_answer(case):
    tree, found = solve(case)
    expected = case["expected"]
    if expected["fits"]:
        leaf = (lambda node: node) if tree.leaves_are_nodes else (lambda node: ",".join(tree.paths[node]))
        assert {name: list(map(list, Counter(map(leaf, nodes)).items())) for name, nodes in found.items()} == expected[
            "assignments"
        ]
    else:
        assert str(found) == expected["message"]
        assert found.excluded == expected["no_fit"].get("excluded", {})


def hosts(*rooms):
    nodes = [Node(f"n{index}", {"rack": f"r{index // 4}"}, {"pods": room * 1000}) for index, room in enumerate(rooms)]
    return Placer(Tree("t", ["rack", "kubernetes.io/hostname"], nodes, {}))


@pytest.mark.parametrize(
    ("count", "mode", "policy", "expected"),
    [
        (7, "required", "tightest", {"n0": 3, "n1": 3, "n3": 1}),
        (7, "unconstrained", "tightest", {"n4": 7}),
        (7, "required", "roomiest", {"n4": 7}),
        (11, "preferred", "roomiest", {"n4": 10, "n0": 1}),
        (11, "preferred", "tightest", {"n4": 10, "n3": 1}),
    ],
)
def test_the_policies(count, mode, policy, expected):
    placer = hosts(3, 3, 2, 1, 10)
    found = placer.place(
        Demand(count, shares_of({}), TopologyRequest(mode, None if mode == "unconstrained" else "rack")), policy
    )
    assert Counter(placer.tree.nodes_for(found.workers, shares_of({}))) == expected


def test_a_decision_recounts_only_what_has_changed(monkeypatch):
    placer, demand = hosts(*[1] * 400), Demand(4, shares_of({}), TopologyRequest("required", "rack"))
    first = placer.tree.nodes_for(placer.place(demand).workers, demand.per_pod)
    for node in first:
        placer.tree.book(node, demand.per_pod, 1)
    counted, count_leaf = [], Counts._count_leaf
    monkeypatch.setattr(Counts, "_count_leaf", lambda counts, leaf: counted.append(leaf) or count_leaf(counts, leaf))
    second = placer.tree.nodes_for(placer.place(demand).workers, demand.per_pod)
    assert (len(counted), set(first) & set(second)) == (4, set())


@pytest.mark.parametrize(
    ("key", "operator", "values", "holds"),
    [
        ("a", "In", ("5",), True),
        ("b", "NotIn", ("5",), True),
        ("a", "DoesNotExist", (), False),
        ("a", "Gt", ("4",), True),
        ("a", "Lt", ("5",), False),
        ("b", "Gt", ("4",), False),
    ],
)
def test_node_affinity(key, operator, values, holds):
    pods = NodeFilter(affinity=((Requirement(key, operator, values),),))
    assert pods.objection(Node("n", {"a": "5"}, {})) == (None if holds else "affinity")


@pytest.mark.parametrize("case", CASES[::3], ids=lambda case: f"{case['id']}-{case['kind']}")
def test_a_tree_whose_nodes_come_and_go_answers_as_a_new_one_does(case):
    draw, kept = random.Random(case["id"]), Placer(tree_of(case))
    demand = demand_of(case, case["pod_sets"][0])

    def answer(placer):
        found = placer.place(demand)
        return found if isinstance(found, NoFit) else placer.tree.nodes_for(found.workers, demand.per_pod)

    for share in (0.2, 1, 0.6, 0):
        down = frozenset(name for name in kept.tree.paths if draw.random() < share)
        nodes = [node | {"cordoned": True} if node["at"][3] in down else node for node in case["nodes"]]
        kept.tree.withhold(down)
        assert answer(kept) == answer(Placer(tree_of(case | {"nodes": nodes})))


def test_replacing_a_node_counts_only_the_domain_that_it_must_stay_in(monkeypatch):
    placer, demand = hosts(*[1] * 400), Demand(2, shares_of({}), TopologyRequest("required", "rack"))
    placer.tree.book("n0", demand.per_pod, 1)
    placer.tree.withhold(frozenset({"n1"}))
    counted, count_leaf = [], Counts._count_leaf
    monkeypatch.setattr(Counts, "_count_leaf", lambda counts, leaf: counted.append(leaf) or count_leaf(counts, leaf))
    found = replace_node(placer, demand, ["n0"], 1)
    assert (placer.tree.nodes_for(found.workers, demand.per_pod), len(counted)) == (["n2"], 3)
