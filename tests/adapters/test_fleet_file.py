import json

import pytest

from slicewright.adapters.fleet_file import read_fleet
from slicewright.domain.core.errors import InvalidRequest

CLEAN = "# Z\u00fcrich\npods:\n  - accelerator: tpu7x\n    cubes: 8\n    count: 2\n  - accelerator: v6e\n"
AS_JSON = {
    "pods": [{"accelerator": "TPU7x", "cubes": "8", "count": 2.0}, {"accelerator": "tpu-v6e-slice", "cubes": None}]
}
EXPECTED = [("tpu7x-p0", 8), ("tpu7x-p1", 8), ("v6e-p0", 0)]


def read(tmp_path, content):
    path = tmp_path / "fleet.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(pod.id, pod.cubes) for pod in read_fleet(path, []).pods]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("  - accelerator: v6e", "---\npods:\n  - accelerator: v6e"),
        "pods:\n- &big {accelerator: tpu7x, cubes: 8}\n- {<<: *big}\n- accelerator: v6e",
        json.dumps(AS_JSON, indent="\t"),
    ],
    ids=range(10),
)
def test_a_file_gives_the_same_fleet_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_pod_options_give_the_same_fleet():
    assert [(pod.id, pod.cubes) for pod in read_fleet(None, ["TPU7x, Cubes = 8,count=2", "v6e"]).pods] == EXPECTED


def test_reservations_are_listed_with_their_mode(tmp_path):
    (tmp_path / "f.yaml").write_text(CLEAN + "reservations:\n- {name: a}\n- {name: b, mode: All Capacity, zone: z-a}\n")
    found = read_fleet(tmp_path / "f.yaml", []).reservations
    assert [(each.name, each.mode, each.zone) for each in found] == [
        ("a", "managed", None),
        ("b", "all-capacity", "z-a"),
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("cubes: 8", "cubes: 145"), "fleet.yaml:4: A tpu7x pod has 1 to 144 cubes, not 145."),
        (CLEAN.replace("cubes: 8", "cubs: 8"), "fleet.yaml:4: 'cubs' is not a field. Did you mean cubes?"),
        (CLEAN.replace("count: 2", "count: yes"), "fleet.yaml:5: count cannot be True"),
        (CLEAN.replace("v6e", "v6"), "fleet.yaml:6: 'v6' is not an accelerator"),
        (CLEAN.replace("v6e", "v6e-16"), "is the type of a slice"),
        (CLEAN + "    cubes: 2\n", "fleet.yaml:7: A v6e pod is one 2D grid"),
        (CLEAN + "pods: []\n", "fleet.yaml:7: 'pods' is given twice"),
        (CLEAN.replace("    cubes", "\tcubes"), "Indent with spaces"),
        ("pods: []", "fleet.yaml:1: The fleet has no pod"),
        ("- tpu7x", "Expected an object"),
        (CLEAN + "reservations:\n- name: a\n  mode: mine\n", "fleet.yaml:9: mode cannot be 'mine'"),
        (CLEAN + "reservations:\n- name: a\n- name: a\n", "fleet.yaml:9: The reservation a is listed twice"),
        ("# nothing\n", "is empty"),
        (b"\x00\x01\x02\xff" * 9, "not valid YAML"),
        (BOMB, "100,000 values and 1,000,000 characters"),
        ("pods: &loop [*loop]", "refers to the value that holds it"),
        ("[" * 5000, "50 levels of nesting"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InvalidRequest) as refusal:
        read(tmp_path, content)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "option", ["", "tpu7x,8", "tpu7x,cubes=0", "tpu7x,cubes=1,cubes=2", "v5p,count=0", "v5p,cubes=x"]
)
def test_a_bad_pod_option_is_quoted(option):
    with pytest.raises(InvalidRequest, match=f"--pod '{option}'"):
        read_fleet(None, [option])
