"""Both shapes of Event, their fallbacks and their counts."""

import pytest

from oarlock_observer.model.records import Reference
from tests.support.observer.builders import AWKWARD, at, event, moment

UNSET = "0001-01-01T00:00:00Z"
SERIES = {"count": 7, "lastObservedTime": at(40.5)}


@pytest.mark.parametrize(
    ("fields", "first", "last", "count"),
    [
        ({"series": SERIES, "eventTime": at(5.25), "count": 3}, 5.25, 40.5, 7),
        ({"lastTimestamp": at(30), "eventTime": at(5.25), "count": 3}, 5.25, 30, 3),
        ({"lastTimestamp": None, "eventTime": at(5.25), "count": 0}, 5.25, 5.25, 1),
        ({"lastTimestamp": UNSET, "eventTime": "", "count": None}, 10, 10, 1),
        ({"lastTimestamp": None, "firstTimestamp": UNSET, "series": {"count": 0}}, 1, 1, 1),
    ],
    ids=["series", "lastTimestamp", "eventTime", "firstTimestamp", "creationTimestamp"],
)
def test_times_and_counts_come_from_the_first_field_present(history, fields, first, last, count):
    (record,) = history.add(event(**fields))
    assert (record.event.first_seen, record.time) == (moment(first), moment(last))
    assert (record.event.count, record.event.delta) == (count, count)


def test_both_shapes_give_the_same_record(open_history, tmp_path):
    core = event(count=3, action="Pull", about={"fieldPath": "spec.containers{app}"})
    renamed = {
        "involvedObject": "regarding",
        "message": "note",
        "source": "deprecatedSource",
        "firstTimestamp": "deprecatedFirstTimestamp",
        "lastTimestamp": "deprecatedLastTimestamp",
        "count": "deprecatedCount",
    }
    (record,) = open_history().add(core)
    other = {renamed.get(key, key): value for key, value in core.items()}
    assert open_history(path=tmp_path / "other.db").add(other) == [record]
    assert (record.container, record.node, record.event.action) == ("app", "node-1", "Pull")


@pytest.mark.parametrize("field", ["reportingComponent", "reportingController"])
def test_the_component_falls_back_to_the_reporter(history, field):
    (record,) = history.add(event(source={}, **{field: "scheduler"}))
    assert record.event.component == "scheduler"


def test_any_type_and_a_subject_without_a_uid_are_accepted(history):
    (record,) = history.add(event(type="Critical", involvedObject={"kind": "Node", "name": "n"}))
    assert (record.type, record.object) == ("Critical", Reference(kind="Node", name="n"))
    assert record.namespace == "shop"


@pytest.mark.parametrize(
    ("later", "deltas"),
    [
        ({"count": 9}, [4]),
        ({"count": 5, "message": "other words"}, [0]),
        ({"count": 5, "lastTimestamp": at(20)}, [0]),
        ({"count": 2}, [0]),
        ({"count": 5, "action": "Other"}, []),
        ({"count": 6, "uid": "recurred"}, [1]),
        ({"count": 6, "uid": "another", "firstTimestamp": at(500)}, [6]),
    ],
    ids=["count", "message", "time", "a lower count", "neither", "after expiry", "a namesake"],
)
def test_a_delta_is_the_count_since_the_last_record(history, later, deltas):
    history.add(event(count=5))
    if "uid" in later:
        history.delete(event(count=5))
    assert [record.event.delta for record in history.see(event(**later))] == deltas


def test_an_event_is_remembered_under_any_name(history):
    history.relist("Event", event(AWKWARD, count=2))
    assert history.see(event(AWKWARD, count=3))[0].event.delta == 1
    assert [record.source for record in history.relist("Event", gap="410")] == ["gap"]
