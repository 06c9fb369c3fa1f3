from collections import Counter

import pytest

from slicewright.domain.core.errors import InvalidRequest
from slicewright.domain.hardware.parts import PartKind, find_part, parts_inside
from slicewright.domain.hardware.pods import default_pods

PODS = {pod.id: pod for pod in default_pods()}


def inside(part_id):
    part = find_part(PODS, part_id)
    return parts_inside(PODS[part.pod], part)


def test_the_default_fleet():
    assert {pod.id: pod.chips for pod in PODS.values()} == {
        "tpu7x-p0": 9216,
        "v5p-p0": 8960,
        "v4-p0": 4096,
        "v6e-p0": 256,
        "v6e-p1": 256,
        "v5e-p0": 256,
        "v5e-p1": 256,
    }


@pytest.mark.parametrize(
    ("container", "counts"),
    [
        ("v4-p0", {"cube": 64, "switch": 48}),
        ("v4-p0-c063", {"host": 16, "link": 144 + 96}),
        ("v6e-p1", {"host": 32, "link": 512}),
    ],
)
def test_every_listed_part_is_found_again_by_its_id(container, counts):
    parts = inside(container)
    assert Counter(part.kind for part in parts) == counts
    assert [find_part(PODS, part.id) for part in parts] == parts


def test_ids_may_be_typed_in_any_case_and_without_padding():
    assert find_part(PODS, " TPU7x-p0-c7-h3 ").id == "tpu7x-p0-c007-h03"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "v4-p1",
        "v4-p0-c064",
        "v4-p0-h01",
        "v4-p0-c000-h16",
        "v4-p0-s48",
        "v4-p0-s01p",
        "v4-p0-c000-s01",
        "v4-p0-c000-l63x",
        "v6e-p0-c000",
        "v6e-p0-s00",
        "v6e-p0-l00z",
    ],
)
def test_an_id_that_the_fleet_lacks_is_refused(text):
    with pytest.raises(InvalidRequest, match="This fleet has no"):
        find_part(PODS, text)


def test_a_refusal_gives_the_valid_range_or_the_real_kind():
    with pytest.raises(InvalidRequest, match="hosts run from v4-p0-c000-h00 to v4-p0-c063-h15"):
        find_part(PODS, "v4-p0-c064-h00", PartKind.HOST)
    with pytest.raises(InvalidRequest, match="v4-p0-c001 is a cube, not a host"):
        find_part(PODS, "v4-p0-c001", PartKind.HOST)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("tpu7-p0-c001-h03", "Did you mean tpu7x-p0-c001-h03?"),
        ("tpu7x_p0_c001_h03", "Did you mean tpu7x-p0-c001-h03?"),
        ("tpu7x-p0-c001h03", "Did you mean tpu7x-p0-c001-h03?"),
        ("tpu7x-c1-h3", "Did you mean tpu7x-p0-c001-h03?"),
        ("v4-p0-c001-h16", "In v4-p0: hosts run from v4-p0-c000-h00 to v4-p0-c063-h15."),
        ("tpu7-p0-c001", "v5e-p1. For example, hosts run from tpu7x-p0-c000-h00 to tpu7x-p0-c143-h15."),
    ],
)
def test_a_slip_gets_a_suggestion_only_if_that_is_a_part_of_the_wanted_kind(text, hint):
    with pytest.raises(InvalidRequest) as refusal:
        find_part(PODS, text, PartKind.HOST)
    assert str(refusal.value).endswith(hint)
