"""Lists, gaps, ids, keys and secrets in the feeds of workloads and nodes."""

from pathlib import Path

import pytest

from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.observer_pb2 import ReplayDeadLettersRequest
from oarlock_observer.decide.changes import Hasher
from oarlock_observer.recording import change_recorder, pod_recorder
from oarlock_observer.recording.batch import BatchResult
from oarlock_observer.store import hash_key
from tests.support.observer.builders import cond, ended, moment, pod, reasons, running
from tests.support.observer.history import DAY, prune, servicer_of, writer_of
from tests.support.observer.workloads import (
    LAST_APPLIED,
    SECRET,
    bytes_beside,
    changes_of,
    node,
    with_secret,
    workload,
)

KIND = "Deployment.apps"
ROUTES = {
    "route": {"match": [{"receiver": "plain"}, {"receiver": "asked", "source": "change|gap"}]},
    "receivers": [{"name": name, "stdout": {}} for name in ("plain", "asked")],
}


def with_mode(value, **options):
    return workload(env=[{"name": "MODE", "value": value}], **options)


def summaries(history):
    return history.run(lambda db: db.execute("SELECT body FROM summaries").fetchall())


def test_a_first_list_is_backfill_and_later_changes_go_only_where_they_are_asked_for(open_history):
    history = open_history(ROUTES)
    (created,) = history.relist(KIND, workload())
    assert (created.reason, created.backfilled, created.time) == ("created", True, moment(0))
    later = history.see(workload(image="app:2")) + history.relist(KIND, gap="410")
    assert reasons(later) == ["changed", "changes_missed", "deleted"]
    assert (history.backlog("asked"), history.backlog("plain")) == (later, [])
    assert (history.find(), history.find(include=["change"])) == ([], [created, *later])


def test_ids_depend_on_neither_the_key_nor_the_batches(open_history, tmp_path):
    life = [with_mode(mode, meta={"resourceVersion": str(n)}) for n, mode in enumerate("abab", 1)]
    first, second = open_history(), open_history(path=tmp_path / "other.db")
    assert first.hasher != second.hasher
    ids = [record.id for record in first.see(*life)]
    assert [record.id for version in life for record in second.see(version)] == ids
    assert (len(set(ids)), first.see(*life)) == (4, [])


def test_a_new_status_writes_no_summary(history):
    history.add(workload("ReplicaSet"))
    before = summaries(history)
    assert history.see(workload("ReplicaSet", status={"replicas": 2})) == []
    assert summaries(history) == before


def test_a_change_without_a_time_has_that_of_the_gateway(history):
    history.add(workload())
    changes = [history.change(type_, workload(image="b")) for type_ in ("MODIFIED", "DELETED")]
    for seconds, change in enumerate(changes, 5):
        change.time.FromDatetime(moment(seconds))
    assert [record.time for record in history.feed(KIND, changes)] == [moment(5), moment(6)]


def test_a_node_is_recorded_without_a_namespace(history):
    records = history.relist("Node", node(cond("Ready", "False", 3), unschedulable=True))
    records += history.relist("Node", gap="410")
    assert reasons(records) == ["created", "node_condition", "changes_missed", "deleted"]
    assert changes_of(records[0]) == ["spec.unschedulable added true"]
    assert [record.node for record in records] == ["node-1", "node-1", "", "node-1"]


def test_its_gaps_are_counted_apart_from_those_of_pods(history):
    gaps = [gap for kind in (KIND, "Pod") * 2 for gap in history.relist(kind, gap="410")]
    writer = writer_of(history)
    writer.announce(BatchResult(history.position(KIND), gaps))
    assert writer.counts == {"change_gap_records": 1, "gap_records": 1}


def test_kinds_of_one_name_keep_apart(history):
    theirs = workload("StatefulSet") | {"apiVersion": "example.com/v1"}
    history.relist("StatefulSet.example.com", theirs)
    assert history.relist("StatefulSet.apps") == []
    assert history.see(theirs) == []


def test_a_kind_that_is_not_served_has_no_gaps(history):
    empty = [pb.Change(type=pb.CHANGE_TYPE_LIST_BEGIN), pb.Change(type=pb.CHANGE_TYPE_LIST_END)]
    assert history.feed(KIND, empty * 3) == []
    assert reasons(history.relist(KIND, workload())) == ["created"]


def test_a_deleted_object_is_forgotten(history):
    history.add(workload())
    history.delete(workload())
    prune(history, later=2 * DAY)
    assert (summaries(history), reasons(history.find(include=["change"]))) == (
        [],
        ["created", "deleted"],
    )


def test_a_damaged_summary_makes_up_no_change(history):
    history.relist(KIND, workload(), workload(name="other"))
    history.run(lambda db: db.execute("UPDATE summaries SET body = '{'"))
    gap, deleted = history.relist(KIND, workload(), gap="410")
    assert (gap.feed, deleted.object.group_kind, deleted.object.name) == ("change", KIND, "other")
    assert reasons(history.see(workload(image="app:2"))) == ["changed"]


def test_the_key_is_private_and_outlives_the_process(history):
    path = history.database.path
    assert hash_key.load(path) == history.hasher.key
    assert Path(f"{path}.key").stat().st_mode & 0o077 == 0
    history.add(workload())
    assert history.hasher.key not in path.read_bytes() + Path(f"{path}-wal").read_bytes()


def test_another_key_makes_a_gap_and_no_false_change(history):
    history.relist(KIND, with_mode("a"))
    history.hasher = Hasher(b"another")
    (gap,) = history.relist(KIND, with_mode("a"))
    assert gap.details["cause"] == "the key for hashing values was replaced"
    assert changes_of(*history.see(with_mode("b"))) == ["containers[app].env[MODE] changed"]


def test_an_unreadable_workload_is_declared_but_not_kept(history, monkeypatch):
    history.add(workload())
    secretive = workload(spec={"template": with_secret()})
    with monkeypatch.context() as patch:
        patch.setattr(change_recorder, "observe_object", lambda *_: 1 / 0)
        (gap,) = history.see(secretive)
    assert (gap.reason, gap.feed, history.counts("").dead_letters) == (
        "change_unreadable",
        "change",
        0,
    )
    assert {(record.reason, record.backfilled) for record in history.see(secretive)} == {
        ("changed", True)
    }
    assert SECRET.encode() not in bytes_beside(history.database.path)


async def test_an_unreadable_pod_is_kept_without_secrets_and_replays_the_same(
    open_history, tmp_path, monkeypatch
):
    history, twin = (open_history(path=tmp_path / name, record_annotations=["k*"]) for name in "ab")
    meta = {
        "resourceVersion": "7",
        "annotations": {LAST_APPLIED: SECRET, "dsn": SECRET, "kept": "1"},
    }
    spec = with_secret()["spec"]
    spec["containers"][0]["resources"] = {"limits": {"memory": "1Gi"}}
    secretive = pod(running("b", restarts=1, last=ended(reason="OOMKilled")), spec=spec, meta=meta)
    with monkeypatch.context() as patch:
        patch.setattr(pod_recorder, "observe_pod", lambda *_, **__: 1 / 0)
        history.see(secretive)
    await servicer_of(history).ReplayDeadLetters(ReplayDeadLettersRequest(), None)
    replayed, direct = history.find(source="pod"), twin.see(secretive)
    for record in direct:
        record.seq += 1
    assert replayed == direct
    assert SECRET.encode() not in bytes_beside(history.database.path)


@pytest.mark.parametrize("kind", ["Pod", KIND])
@pytest.mark.parametrize(
    "text",
    [
        f'{{"spec": "{SECRET}"',
        f'{{"metadata": {{"uid": ["{SECRET}"]}}}}',
        f'{{"metadata": {{"name": "a", "uid": "a", "resourceVersion": "1"}}, "spec": "{SECRET}"}}',
    ],
    ids=["cut short", "a wrong identity", "another shape"],
)
def test_text_that_is_no_object_is_neither_kept_nor_quoted(history, capsys, kind, text):
    (gap,) = history.feed(kind, [pb.Change(type=pb.CHANGE_TYPE_ADDED, object=text)])
    assert gap.reason == "change_unreadable"
    assert SECRET.encode() not in bytes_beside(history.database.path)
    assert SECRET not in str(capsys.readouterr())
