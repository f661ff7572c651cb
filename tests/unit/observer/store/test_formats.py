"""Every released version of the database must open, and carry on where it stopped.

The files in tests/support/observer/formats must never change. To add one for a new schema version:

    python -m tests.unit.observer.store.test_formats
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.decide.changes import Hasher
from oarlock_observer.model.records import ON_REQUEST, to_line
from oarlock_observer.store import outbox, schema
from tests.support.observer.builders import (
    cond,
    container,
    ended,
    event,
    moment,
    pod,
    reasons,
    routes_from,
    running,
    to_all,
    waiting,
)
from tests.support.observer.history import FORMATS, History, prune
from tests.support.observer.workloads import changes_of, managed, node, workload

ROUTES = to_all(out={"stdout": {}, "throttle": "1h"})

_SIZE = {"requests": {"cpu": "1"}}
WEB = pod(
    running("b", 10, restarts=1, last=ended("a"), resources=_SIZE),
    waiting("CrashLoopBackOff", name="helper"),
    spec={"containers": [{"name": "app", "resources": _SIZE}, {"name": "helper"}]},
    meta={
        "labels": {"app": "web"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "web-1", "controller": True}],
    },
    conditions=[
        cond("Ready", "True", 11),
        cond("PodResizePending", "True", 12, "Deferred"),
        cond("DisruptionTarget", "True", 13, "EvictionByEvictionAPI"),
    ],
)


DEPLOYMENT = workload(
    env=[{"name": "MODE", "value": "a"}], meta={"managedFields": [managed("helm", 1, "spec")]}
)
NODE = node(cond("Ready", "False", 3), unschedulable=True)
HASHER = Hasher(b"the key of the stored hashes")


def fill_every_table(history, version):
    history.relist("Pod", pod(name="gone", node=""))
    history.relist("Pod", WEB, gap="410 Expired")
    history.see(event(count=1), event(count=2))
    history.feed("Event", [pb.Change(type=pb.CHANGE_TYPE_ADDED, object="{")])
    result = {"delivered": [2], "refused": {3: "it answered 400"}, "position": "7:512"}
    history.run(lambda db: outbox.save_result(db, "out", now=history.now, **result))
    if version >= 2:
        history.hasher = HASHER
        history.relist("Deployment.apps", DEPLOYMENT)
        history.relist("Node", NODE)


@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_a_stored_format_is_understood(open_history, tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript((FORMATS / f"v{version}.sql").read_text())
        bodies = [json.loads(body) for (body,) in db.execute("SELECT body FROM records")]
    old, new = open_history(ROUTES, tmp_path / "old.db"), open_history(ROUTES)
    fill_every_table(new, version)

    records = old.find(include=ON_REQUEST)
    for body, record in zip(bodies, records, strict=True):
        assert body.items() <= json.loads(to_line(record)).items()
    assert [record.id for record in records] == [r.id for r in new.find(include=ON_REQUEST)]
    for ask in (History.counts, History.backlog):
        assert (ask(old, "out"), ask(old, "")) == (ask(new, "out"), ask(new, ""))
    assert old.run(lambda db: outbox.pending(db, "out", 1, now=old.now))[1] == "7:512"
    assert (old.position("Pod"), old.position("Event")) == (
        new.position("Pod"),
        new.position("Event"),
    )

    assert reasons(old.relist("Pod", WEB)) == ["changes_missed"]
    (recurred,) = old.see(event(count=5))
    assert (recurred.event.delta, recurred.seq) == (3, len(bodies) + 2)
    if version >= 2:
        old.hasher = HASHER
        assert old.see(DEPLOYMENT) + old.see(NODE) == []
        (changed,) = old.see(workload(env=[{"name": "MODE", "value": "b"}]))
        assert changes_of(changed) == ["containers[app].env[MODE] changed"]


def test_a_released_database_is_pruned_and_carries_on_with_the_same_tables(open_history, tmp_path):
    def layout(db):
        tables = db.execute("SELECT sql FROM sqlite_master ORDER BY name").fetchall()
        return tables, db.execute("PRAGMA user_version").fetchall()

    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript((FORMATS / "v1.sql").read_text())
    old = open_history(ROUTES, tmp_path / "old.db")
    before, records = old.run(layout), old.find()
    prune(old, size=1)
    assert (old.run(layout), old.find()) == (before, records)
    assert old.see(WEB | {"metadata": WEB["metadata"] | {"resourceVersion": "9000"}}) == []


def test_a_corrected_time_changes_no_id(history):
    """The ids are those that the first release gave, with these times in 1970."""
    zero = "1970-01-01T00:00:00Z"
    (noted,) = history.add(event(firstTimestamp=zero, lastTimestamp=zero))
    assert (noted.id, noted.time, noted.event.first_seen) == (
        "4d092812771347bd10a36361659cef39",
        moment(1),
        moment(1),
    )
    failed = container(ended(code=128, reason="StartError", startedAt=zero), restarts=1)
    restart = history.add(pod(failed))[2]
    assert (restart.id, restart.time) == ("3d0fa2b7d56aa9a8ddc8511879a750dc", moment(9))


def write_current_format():
    version = len(schema.MIGRATIONS)
    with tempfile.TemporaryDirectory() as name, (FORMATS / f"v{version}.sql").open("x") as file:
        history = History(Path(name, "history.db"), routes_from(Path(name), ROUTES))
        fill_every_table(history, version)
        print("PRAGMA auto_vacuum = INCREMENTAL;", file=file)
        print(f"PRAGMA application_id = {schema.APPLICATION_ID};", file=file)
        print(f"PRAGMA user_version = {version};", file=file)
        print(*history.run(lambda db: list(db.iterdump())), sep="\n", file=file)
        history.database.close()


if __name__ == "__main__":
    write_current_format()
