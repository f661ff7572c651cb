"""The kubelet's Events give a static pod's own UID, which its mirror has in an annotation."""

from datetime import timedelta

import pytest

from oarlock.keys import EVENT
from oarlock_observer.store.history import MAX_INTEGER, Filter
from oarlock_observer.store.timeline import timeline
from tests.support.observer.builders import at, event, moment, pod, running
from tests.support.observer.history import DAY, prune


def mirror(uid, static="hash", *statuses):
    return pod(*statuses, uid=uid, meta={"annotations": {"kubernetes.io/config.mirror": static}})


def noted(name, static="hash", seconds=10):
    return event(name, about={"uid": static}, lastTimestamp=at(seconds))


def timeline_of(history, **where):
    """The pod's UID, its namesakes and its Events."""
    asked = Filter(namespace="shop", name="web", **where)
    uid, others, page = history.run(
        lambda db: timeline(db, asked, 100, (-MAX_INTEGER, 0), now=history.now)
    )
    return uid, others, [record.event.name for record in page.records if record.event]


@pytest.mark.parametrize("uid", ["", "one", "hash"])
def test_events_are_joined_even_if_they_came_before_the_mirror(history, uid):
    history.add(noted("early"))
    history.add(mirror("one"))
    history.add(noted("late"), noted("scheduler's", "one"))
    assert timeline_of(history, uid=uid) == ("one", [], ["early", "late", "scheduler's"])


def test_each_mirror_has_the_events_of_its_own_manifest_and_time(history):
    for uid, static, seconds in (("one", "hash", 100), ("two", "hash", 200), ("three", "new", 300)):
        history.add(mirror(uid, static))
        history.add(noted(f"in-{uid}", static, seconds - 50))
        history.now = moment(seconds)
        history.delete(mirror(uid, static))
    history.add(noted("last-words", "hash", 201))
    prune(history, later=2 * DAY)  # the summaries go
    assert timeline_of(history) == ("three", ["two", "one"], ["in-three"])
    assert timeline_of(history, uid="two") == ("two", ["three", "one"], ["in-two", "last-words"])
    assert timeline_of(history, uid="one") == ("one", ["three", "two"], ["in-one"])


@pytest.mark.parametrize("changed", [False, True])
def test_the_join_outlasts_the_record_of_creation(history, changed):
    history.add(mirror("one"))
    history.now += 15 * DAY
    history.add(noted("recent"))
    history.see(mirror("one", "hash", *[running()] * changed))
    prune(history, later=timedelta())
    assert history.find(reason="created") == []
    assert timeline_of(history) == ("one", [], ["recent"])


def test_a_reader_of_events_alone_learns_nothing_of_the_mirror(history):
    history.add(mirror("one"))
    history.add(noted("a"))
    assert timeline_of(history, readable={EVENT}) == ("hash", [], ["a"])


def test_an_annotation_cannot_hide_a_real_namesake(history):
    history.add(pod(uid="real"))
    history.add(mirror("one", "real"))
    assert timeline_of(history)[:2] == ("one", ["real"])
    assert timeline_of(history, uid="real")[:2] == ("real", ["one"])
