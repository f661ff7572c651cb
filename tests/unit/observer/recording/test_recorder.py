"""Lists, gaps, ids and what one transaction holds."""

import pytest

from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.store import outbox
from tests.support.observer.builders import (
    OBSERVED,
    at,
    cond,
    event,
    moment,
    pod,
    reasons,
    running,
    to_all,
)

OUT = to_all(out={"stdout": {}})


def flapping(status, seconds, version):
    conditions = [cond("Ready", status, seconds)]
    return pod(running(), conditions=conditions, meta={"resourceVersion": version})


LIFE = [flapping("True", 5, "11"), flapping("False", 6, "12"), flapping("True", 7, "13")]


def test_ids_depend_on_neither_the_clock_nor_the_batches(open_history, tmp_path):
    at_once = open_history().see(*LIFE)
    other = open_history(path=tmp_path / "other.db")
    other.now = moment(99_999)
    one_by_one = [record for version in LIFE for record in other.see(version)]
    assert reasons(at_once)[-3:] == ["ready", "not_ready", "ready"]
    assert [record.id for record in at_once] == [record.id for record in one_by_one]
    assert len({record.id for record in at_once}) == len(at_once)


def test_an_older_version_is_ignored_unless_it_is_listed(history):
    history.see(*LIFE)
    assert history.see(flapping("False", 4, "9")) == []
    assert reasons(history.relist("Pod", flapping("False", 4, "9"))) == ["not_ready"]


def test_a_list_after_missed_changes_declares_them_and_infers_deletions(history):
    history.relist("Pod", pod(name="kept"), pod(name="gone", meta={"labels": {"app": "web"}}))
    history.now = moment(OBSERVED + 600)
    gap, deletion = history.relist("Pod", pod(name="kept"), gap="410 Expired")
    assert (gap.source, gap.reason, gap.object.kind) == ("gap", "changes_missed", "Pod")
    assert gap.details == {"since": at(1000), "until": at(1600), "cause": "410 Expired"}
    assert (deletion.reason, deletion.object.name) == ("deleted", "gone")
    assert deletion.details["finalStateUnknown"]
    assert deletion.labels == {"app": "web"}


def test_half_a_list_infers_nothing_and_keeps_the_gap_for_the_next(history):
    history.relist("Pod", pod(name="a"), pod(name="b"))
    assert history.relist("Pod", pod(name="a"), gap="410 Expired", whole=False) == []
    history.restart()
    assert history.position("Pod").cursor == ""
    gap, deletion = history.relist("Pod", pod(name="b"))
    assert (gap.details["cause"], deletion.object.name) == ("410 Expired", "a")


def test_deletions_are_inferred_only_within_the_watched_namespaces(history):
    history.relist("Pod", pod())
    records = history.relist("Pod", gap="410", covers=lambda namespace: namespace == "other")
    assert reasons(records) == ["changes_missed"]


@pytest.mark.parametrize("asked", [False, True])
def test_the_first_list_is_delivered_only_if_asked(open_history, asked):
    history = open_history(OUT, deliver_backfill=asked)
    first = history.relist("Pod", pod())
    later = history.relist("Pod", pod(running()), gap="410")
    assert reasons(later) == ["container_started", "changes_missed"]
    assert history.backlog("out") == first * asked + later


def test_routes_select_deliveries_but_do_not_thin_the_history(open_history):
    history = open_history(OUT | {"route": {"match": [{"source": "event", "receiver": "out"}]}})
    records = history.add(pod()) + history.add(event())
    assert (history.find(), history.backlog("out")) == (records, records[-1:])


def test_a_batch_that_fails_leaves_nothing(open_history, monkeypatch):
    history = open_history(OUT)
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "enqueue", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            history.add(pod())
    assert (history.find(), history.position("Pod").cursor) == ([], "")
    assert reasons(history.add(pod())) == ["created", "scheduled"]


@pytest.mark.parametrize(
    "text",
    ["{", "[]", '{"metadata": {}}', None],
    ids=["not JSON", "not an object", "nameless", "a status of another shape"],
)
def test_an_unreadable_change_is_declared_and_stops_no_other(history, text):
    bad = history.change("ADDED", pod(name="bad", containerStatuses=7))
    bad = pb.Change(type=bad.type, object=text or bad.object)
    records = history.feed("Pod", [bad, history.change("ADDED", pod())])
    assert reasons(records) == ["change_unreadable", "created", "scheduled"]
    assert history.counts("").dead_letters == 1


def test_only_the_allowed_annotations_are_recorded(open_history):
    history = open_history(record_annotations=["team", "example.com/*"])
    kept = {"team": "a", "example.com/b": "c"}
    record, _ = history.add(pod(meta={"annotations": kept | {"teams": "x", "manifest": "{}"}}))
    assert record.annotations == kept
