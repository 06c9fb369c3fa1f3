"""Generated placement cases with Kueue's own answers. `cpu` is in millicores and `memory` in MiB."""

import json
from pathlib import Path

CASES = [
    json.loads(line) for line in (Path(__file__).parent.parent / "fixtures/tas_cases.jsonl").read_text().splitlines()
]


def node_fields(case, node):
    defaults = case["node_defaults"]
    labels = defaults["labels"] | node.get("labels", {}) | dict(zip(case["levels"], node["at"], strict=False))
    return node["at"][3], labels, [*defaults["taints"], *node.get("taints", [])]


def vector(case, values):
    return dict(zip(case["resources"], values, strict=True)) if values else {}
