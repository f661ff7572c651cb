"""Keys, durations, quantities, field paths and patches."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oarlock.errors import InvalidInput, one_line
from oarlock.fields import project
from oarlock.keys import DEPLOYMENT, NAMESPACE, POD, Key
from oarlock.objects import merge, merge_patch, stamp_conditions
from oarlock.quantities import format_quantity, parse_quantity
from oarlock.selectors import Selector
from oarlock.times import format_duration, parse_duration, parse_time
from oarlock.util.backoff import TokenBucket, doubled


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("shop/web", Key("shop", POD, "web")),
        ("shop/Deployment.apps/web", Key("shop", DEPLOYMENT, "web")),
        ("/Namespace/shop", Key("", NAMESPACE, "shop")),
    ],
)
def test_a_key_is_parsed(text, key):
    assert Key.parse(text, POD) == Key.parse(str(key)) == key


@pytest.mark.parametrize(
    "text", ["", "web", "a/b/c/d", "Shop/web", "shop/", "shop/..", "shop/a b/c", "shop/a\nb"]
)
def test_a_malformed_key_is_refused_with_the_expected_form(text):
    with pytest.raises(InvalidInput, match=r"expected namespace/Kind\.group/name, or namespace/na"):
        Key.parse(text, POD)


@pytest.mark.parametrize(
    ("text", "seconds", "canonical"),
    [("90s", 90, "1m30s"), ("1.5h", 5400, "1h30m"), ("250ms", 0.25, "250ms"), ("0", 0, "0s")],
)
def test_a_duration_is_parsed(text, seconds, canonical):
    assert parse_duration(text) == timedelta(seconds=seconds)
    assert format_duration(parse_duration(text)) == canonical


@pytest.mark.parametrize(
    ("text", "value", "canonical"),
    [
        ("500m", Fraction(1, 2), "500m"),
        ("1.5", Fraction(3, 2), "1500m"),
        ("1e3", 1000, "1k"),
        ("1Ki", 1024, "1024"),
        (0.1, Fraction(1, 10), "100m"),
    ],
)
def test_a_quantity_is_exact(text, value, canonical):
    assert (parse_quantity(text), format_quantity(value)) == (value, canonical)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((parse_duration, text) for text in ("", "90", "-1s", "1 s", "9" * 30 + "h")),
        *((parse_quantity, text) for text in ("", "1 m", "1mi", "1e9999", "nan")),
        *((parse_time, text) for text in ("", "2026-01-31T10:00:00", None)),
    ],
)
def test_a_malformed_value_is_refused(parse, text):
    with pytest.raises(InvalidInput):
        parse(text)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ({"key": "a", "operator": "Like"}, r"matchExpressions\[0\]\.operator"),
        ({"key": "a", "operator": "In"}, "needs at least one value"),
        ({"key": "a", "operator": "Exists", "values": ["1"]}, "takes no values"),
        ({"key": "a b", "operator": "Exists"}, "not a valid label key"),
    ],
)
def test_a_malformed_label_selector_names_its_field(expression, cause):
    with pytest.raises(InvalidInput, match=cause):
        Selector.from_spec({"matchExpressions": [expression]})


def test_a_projection_keeps_the_identity_and_the_named_fields():
    labels = {"a/x": "1", "a/y": "2", "b": "3"}
    pod = {"kind": "Pod", "metadata": {"name": "p", "labels": labels}, "spec": {"n": 0, "m": 1}}
    assert project(pod, [("metadata", "labels", "a/*"), ("spec", "n"), ("status",)]) == {
        "kind": "Pod",
        "metadata": {"name": "p", "labels": {"a/x": "1", "a/y": "2"}},
        "spec": {"n": 0},
    }


def maps_of(values):
    return st.dictionaries(st.sampled_from("abc"), values)


OBJECTS = maps_of(st.recursive(st.integers(0, 2) | st.lists(st.integers(0, 1)), maps_of))


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=["too_slow"])
@given(OBJECTS, OBJECTS)
def test_a_merge_patch_turns_the_old_into_the_new(old, new):
    assert merge(old, merge_patch(old, new)) == new
    assert merge_patch(new, new) == {}


def test_a_conditions_time_moves_only_with_its_status():
    old = [{"type": type_, "status": "True", "lastTransitionTime": "then"} for type_ in "AB"]
    new = [{"type": "A", "status": "True", "reason": "Other"}, {"type": "B", "status": "False"}]
    stamped = stamp_conditions(
        {"status": {"conditions": old}}, new, datetime(2030, 1, 1, tzinfo=UTC)
    )
    assert [each["lastTransitionTime"] for each in stamped] == ["then", "2030-01-01T00:00:00Z"]


def test_back_off_doubles_up_to_its_cap_and_never_overflows():
    assert [doubled(0.005, 1000, n) for n in (0, 1, 2, 10**6)] == [0.005, 0.01, 0.02, 1000]


def test_a_token_bucket_allows_its_burst_and_then_its_rate():
    bucket = TokenBucket(rate=2, burst=2)
    assert [bucket.take(0) for _ in range(4)] == [0, 0, 0.5, 1]
    assert bucket.take(60) == 0


def test_text_for_people_is_one_printable_bounded_line():
    assert one_line("a\nb\x1b[2J\u202e") == "a b\\x1b[2J\\u202e"
    assert one_line("x" * 100, 10) == "xxxxxxx..."
