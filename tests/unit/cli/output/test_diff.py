import json

import pytest

from oarlock.v1.controller_pb2 import Action
from oarlock_cli.output.diff import diff

GUARDS = {"uid": "u", "resourceVersion": "1"}
POD = {
    "metadata": {"labels": {"a": "1", "b": "2"}, **GUARDS},
    "spec": {"containers": [{"name": "app", "cpu": "2", "image": "x"}, {"name": "side"}]},
}
SMALLER = {"spec": {"containers": [{"name": "app", "cpu": "1"}]}}

CASES = {
    "guards are no change": (
        {"metadata": {"labels": {"a": "9"}, **GUARDS}},
        {},
        POD,
        "  metadata:|    labels:|-     a: '1'|+     a: '9'",
    ),
    "null removes": (
        {"metadata": {"labels": {"b": None}}},
        {},
        POD,
        "  metadata:|    labels:|-     b: '2'",
    ),
    "a map's first entry": (
        {"metadata": {"annotations": {"n": "v"}}},
        {},
        POD,
        "  metadata:|    annotations:|+     n: v",
    ),
    "an empty map that is added": (
        {"spec": {"affinity": {}}},
        {},
        POD,
        "  spec:|+   affinity:",
    ),
    "a resize merges by name": (
        SMALLER,
        {"subresource": "resize"},
        POD,
        "  spec:|    containers:|-   - cpu: '2'|+   - cpu: '1'|      name: app",
    ),
    "a merge patch replaces a list": (
        SMALLER,
        {},
        POD,
        "  spec:|    containers:|-   - cpu: '2'|-     image: x|+   - cpu: '1'|      name: app"
        "|-   - name: side",
    ),
    "with nothing to compare": (
        {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"gone": None}},
        {},
        None,
        "+ spec:|+   gone: null",
    ),
    "a JSON patch": ([{"op": "remove"}], {}, POD, "+ - op: remove"),
    "no change": ({"metadata": {"labels": {"a": "1"}}}, {}, POD, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_diff(case):
    patch, more, before, wanted = CASES[case]
    lines = diff(Action(verb="patch", patch=json.dumps(patch), **more), before)
    assert "|".join(map(" ".join, lines)) == wanted


def test_what_is_far_from_a_change_is_folded_but_its_keys_stay():
    before = {"spec": {"items": list(range(20))}}
    patch = {"spec": {"items": [*range(10), 99, *range(11, 20)]}}
    lines = diff(Action(patch=json.dumps(patch)), before)
    assert [text.strip(" -") for _, text in lines] == (
        ["spec:", "items:", "...", "7", "8", "9", "10", "99", "11", "12", "13", "..."]
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [("xargs -I", "xargs -I {}"), ("limits:\nother: 1", "limits: {}\nother: 1")],
    ids=["one line", "several lines"],
)
def test_braces_at_the_end_of_a_line_of_text_are_shown(old, new):
    lines = diff(Action(patch=json.dumps({"data": {"a": new}})), {"data": {"a": old}})
    assert [sign for sign, text in lines if text.endswith(" {}")] == ["+"]


def test_a_delete_has_no_body():
    assert diff(Action(verb="delete"), None) == []
