"""JSON that the API server may send, and that Python cannot decode."""

import json

import pytest

from oarlock.kube import Unreadable, decoding


def nested(depth):
    return b'{"f":' * depth + b"{}" + b"}" * depth


def holding(value):
    return b'{"metadata":{"name":"a \\" } [ b"},"odd":' + value + b',"spec":{"n":1}}'


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (nested(decoding.DEEPEST), "nested more than 500 levels"),
        (nested(1300), "nested more than 500 levels"),
        (b"[" * 10_000 + b"]" * 10_000, "nested more than 500 levels"),
        (b"1e999", "out of range"),
        (b"9" * 5000, "out of range"),
        (b'"\xff"', "UTF-8"),
        (b'"\\ud800 "', "JSON is malformed|truncated"),
    ],
    ids=["at the limit", "deep", "deepest", "float", "integer", "bytes", "surrogate"],
)
def test_the_cause_is_named_and_the_outline_keeps_every_other_field(value, cause):
    with pytest.raises(Unreadable, match=cause):
        decoding.decode(holding(value))
    outline = decoding.outline(holding(value))
    assert (outline["metadata"], outline["spec"]) == ({"name": 'a " } [ b'}, {"n": 1})
    assert decoding.decode(json.dumps(outline).encode()) == outline


@pytest.mark.parametrize("value", [nested(decoding.DEEPEST - 2), b"[" + b"{}," * 9999 + b"{}]"])
def test_a_deep_or_wide_object_within_the_limit_is_decoded_whole(value):
    assert decoding.decode(holding(value)) == json.loads(holding(value))
