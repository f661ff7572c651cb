"""A running observer whose database is full, damaged or from an earlier release."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from tests.support import release
from tests.support.observer import interrupted_upgrade
from tests.support.observer.builders import reasons
from tests.support.observer.history import FORMATS
from tests.support.observer.observers import (
    POD_LIFECYCLE,
    event,
    pod,
    read_lines,
    run_and_delete_pod,
)
from tests.support.observer.workloads import changes_of, manifest


def execute(pair, script):
    with closing(sqlite3.connect(pair.database, timeout=60)) as db:
        db.executescript(script)


@pytest.mark.slow
def test_remembered_objects_leave_room_for_the_history(sandbox, namespace, pair):
    api = sandbox.api
    pair.start(retention_size="1Mi")
    labels = {f"label-{number}": "v" * 60 for number in range(400)}
    for number in range(45):
        gated = pod(f"web-{number}", labels)
        gated["spec"]["schedulingGates"] = [{"name": "example.com/wait"}]
        api.create(gated, namespace)
        api.delete("Pod", f"web-{number}", namespace)
    pair.wait_for("web-44", "deleted")
    for count in range(1, 201):
        api.apply(event("e", namespace, count=count))

    def pruned():
        assert pair.query(reason="Noted")[-1].event.count == 200
        assert float(pair.details()["disk.used"].split()[0]) <= 1

    eventually(pruned)
    assert len(pair.query(reason="Noted")) == 200


def test_damaged_rows_stop_neither_queries_nor_feeds_nor_deliveries(sandbox, namespace, pair):
    api = sandbox.api
    pair.start()
    api.create(pod("web"), namespace)
    pair.wait_for("web", "ready")
    pair.wait_for("web", "Scheduled")
    pair.wait_delivered()
    with sandbox.stopped(pair.name):
        execute(
            pair,
            "UPDATE records SET body = substr(body, 1, 40) WHERE reason = 'scheduled';"
            "INSERT INTO backlog SELECT 'file', seq FROM records WHERE reason = 'scheduled';"
            "UPDATE summaries SET body = '{' WHERE kind = 'Pod';"
            "UPDATE feeds SET body = '{' WHERE kind = 'Event';",
        )
    api.delete("Pod", "web", namespace)
    deletion = pair.wait_for("web", "deleted")
    assert pair.pod_reasons("web")[:3] == ["created", "record_damaged", "container_started"]
    assert "record_damaged" in reasons(pair.timeline("web").records)
    eventually(lambda: deletion.id in pair.file_ids())
    assert pair.details()["receiver.file.dead_letters"] == "1"
    (gap,) = eventually(lambda: pair.query(source="gap"))
    assert (gap.object.kind, gap.details["cause"]) == ("Event", "the stored cursor was damaged")


@pytest.mark.slow
def test_a_released_database_carries_on(sandbox, namespace, pair):
    execute(pair, (FORMATS / "v1.sql").read_text())
    # That file was written with no list of Events, which a running observer always begins with.
    execute(pair, "UPDATE feeds SET body = json_insert(body, '$.lists', 1)")
    with closing(sqlite3.connect(pair.database)) as db:
        ids = [id_.hex() for (id_,) in db.execute("SELECT id FROM records ORDER BY seq")]
        owed = db.execute("SELECT count(*) FROM backlog").fetchone()[0]
    out = pair.directory / "out.jsonl"
    pair.start({"out": {"file": {"path": str(out)}}}, retention_age="36000d")
    sandbox.api.create(event("e", namespace))
    new = pair.wait_for("thing", "Noted")
    everything = pair.stub.Query(pb.QueryRequest(), timeout=90).records
    assert [record.id for record in everything[: len(ids)]] == ids
    assert {record.schema for record in everything} == {1}
    eventually(lambda: new.id in [line["id"] for line in read_lines(out)])
    assert len([line for line in read_lines(out) if line["id"] in ids]) >= owed > 0


@pytest.mark.slow
def test_a_released_observer_is_upgraded_through_a_kill(sandbox, namespace, pair, endpoint):
    api, old = sandbox.api, release.environment()
    hook = {"hook": {"webhook": {"endpoint": endpoint.url}}}
    pair.start(hook, env=old)
    assert release.is_run_by(sandbox, pair.name)
    endpoint.answer = lambda request: 400 if b"Refused" in request.body else 503
    api.create(event("refused", namespace, reason="Refused"))
    eventually(lambda: pair.details()["receiver.hook.dead_letters"] == "1")
    api.create(manifest(), namespace)
    run_and_delete_pod(api, namespace, "before")
    pair.wait_for("before", "deleted")
    pair.wait_for("before", "Scheduled")
    before, story = pair.query(), pair.timeline("before")

    sandbox.stop(pair.name, how=signal.SIGKILL)
    command = [sys.executable, "-m", interrupted_upgrade.__name__, pair.database, "COMMIT"]
    assert subprocess.run(command, cwd=release.ROOT).returncode == -signal.SIGKILL
    run_and_delete_pod(api, namespace, "meanwhile")
    sandbox.restart(pair.name, env=release.checkout_environment())

    pair.wait_for("meanwhile", "deleted")
    assert pair.pod_reasons("meanwhile") == POD_LIFECYCLE
    assert (pair.query()[: len(before)], pair.timeline("before")) == (before, story)
    assert pair.query(source="gap") == []
    (letter,) = pair.stub.ListDeadLetters(pb.ListDeadLettersRequest()).dead_letters
    assert letter.record.reason == "Refused"
    endpoint.answer = lambda request: 200
    eventually(lambda: pair.details()["receiver.hook.backlog"] == "0")
    assert int(pair.details()["receiver.hook.delivered"]) >= len(before) - 1
    pair.wait_delivered()

    # The gateway is still the released one, which cannot tell who made a change.
    pair.wait_synced("Deployment.apps")
    api.patch("Deployment", "web", namespace, {"spec": {"replicas": 1}})
    (changed,) = eventually(
        lambda: pair.query(source="change", kind="Deployment", reason="changed")
    )
    assert (changed.manager, changes_of(changed)) == ("", ["spec.replicas changed 2 1"])
