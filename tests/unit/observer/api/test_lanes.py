"""The lanes of a period, from a real database."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from oarlock.errors import InvalidInput
from oarlock.rpc.access import CALLER, PermissionDenied
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.api import lane_page
from oarlock_observer.store.database import READERS
from oarlock_observer.store.lanes import pods
from tests.support.observer.builders import (
    AWKWARD,
    START,
    cond,
    ended,
    moment,
    pod,
    running,
)
from tests.support.observer.history import DAY, FORMATS, History, prune, servicer_of
from tests.support.observer.ownership import (
    Reader,
    add_web,
    event_about,
    node_event,
    owned_by,
    pod_of,
    replica_set,
)
from tests.support.observer.workloads import workload

WEB = {"kind": "Deployment.apps", "name": "web"}


async def ask(history, since=0, until=2000, namespace="shop", **more):
    period = {"since": moment(since), "until": moment(until)}
    request = pb.ListLanesRequest(namespace=namespace, **period, **more)
    return await servicer_of(history).ListLanes(request, None)


async def groups(history, *period, **more):
    found = (await ask(history, *period, **more)).groups
    return {f"{g.kind}/{g.name}": [lane.pod.name for lane in g.lanes] for g in found}


async def only_lane(history, *period, **more):
    (lane,) = (lane for g in (await ask(history, *period, **more)).groups for lane in g.lanes)
    return lane


def states(lane):
    return [
        (pb.LaneState.Name(span.state)[11:], span.start_time.seconds - int(START.timestamp()))
        for span in lane.spans
    ]


def types(marks):
    return [pb.LaneMarkType.Name(mark.type)[15:] for mark in marks]


def ready_pod(name="web-a-1", meta=None, status=None):
    meta = owned_by("ReplicaSet", "web-a") if meta is None else meta
    return pod(status or running(), name=name, meta=meta, conditions=[cond("Ready", "True", 5)])


async def test_pods_are_grouped_by_their_highest_owner(history):
    add_web(history)
    history.add(replica_set("web-b", "Deployment", "web"))
    history.add(pod_of("web-b-1", "ReplicaSet", "web-b"), pod_of("db-0", "StatefulSet", "db"))
    history.add(pod(name="bare"), pod(name="elsewhere", meta={"namespace": "shop2"}))
    assert list((await groups(history)).items()) == [
        ("StatefulSet.apps/db", ["db-0"]),
        ("Deployment.apps/web", ["web-a-1", "web-b-1"]),
        ("/", ["bare"]),
    ]
    assert await groups(history, **WEB) == {"Deployment.apps/web": ["web-a-1", "web-b-1"]}
    assert await groups(history, kind="Pod", name="bare") == {"/": ["bare"]}
    assert await groups(history, name_contains="b-1") == {"Deployment.apps/web": ["web-b-1"]}


async def test_owners_that_own_each_other_end_the_search(history):
    history.add(replica_set("a", "ReplicaSet", "b"), replica_set("b", "ReplicaSet", "a"))
    history.add(pod_of("a-1", "ReplicaSet", "a"))
    assert list((await groups(history)).values()) == [["a-1"]]


@pytest.mark.parametrize("meta", [None, {}], ids=["owned", "bare"])
async def test_a_pod_is_in_every_period_of_its_life_and_in_no_other(history, meta):
    history.add(ready_pod(meta=meta))
    assert states(await only_lane(history, 500, 600)) == [("READY", 500)]
    history.delete(ready_pod(meta=meta))
    quiet, last = await only_lane(history, 500, 600), await only_lane(history, 900, 1100)
    assert (states(quiet), quiet.deleted) == ([("READY", 500)], False)
    assert (last.spans[-1].end_time.ToDatetime(START.tzinfo), last.deleted) == (moment(1000), True)
    assert await groups(history, -100, -1) == await groups(history, 1001, 1100) == {}


@pytest.mark.parametrize("meta", [None, {}], ids=["owned", "bare"])
async def test_a_living_pod_outlasts_its_records(history, meta):
    history.add(ready_pod(meta=meta))
    prune(history, later=20 * DAY)
    assert history.find() == []
    assert states(await only_lane(history, 5000, 6000)) == [("READY", 5000)]


async def test_a_pod_whose_records_are_pruned_still_begins_at_its_creation(history):
    history.add(ready_pod())
    prune(history, later=20 * DAY)
    assert states(await only_lane(history, -500, 500))[0][1] == 0


async def test_marks_tell_kills_restarts_rollouts_and_events(history):
    history.add(workload())
    history.add(replica_set("web-a", "Deployment", "web"))
    history.add(ready_pod())
    killed = ended(code=137, reason="OOMKilled", until=300)
    history.see(ready_pod(status=running("b", since=400, restarts=1, last=killed)))
    history.see(workload(image="app:2", meta={"generation": 2}))
    history.add(
        event_about("Pod", "web-a-1", "v1", second=500, message=AWKWARD),
        event_about("Pod", "web-a-1", "v1", second=600, namespace="other"),
        event_about("ReplicaSet", "web-a", second=700, reason="FailedCreate"),
    )
    (group,) = (await ask(history)).groups
    assert types(group.marks) == ["CHANGE", "WARNING", "ROLLOUT"]
    marks = group.lanes[0].marks
    assert types(marks) == ["OOM_KILL", "RESTART", "WARNING"]
    assert marks[0].message == "Container app exited with code 137 (OOMKilled)"
    assert marks[2].message.startswith("BackOff: '); DROP TABLE")
    assert types((await only_lane(history, source="event")).marks) == ["WARNING"]
    (coarse,) = (await only_lane(history, 0, 100_000, columns=1)).marks
    assert [each.count for each in coarse.counts] == [1, 1, 1]


@pytest.mark.parametrize("scope", [{}, WEB], ids=["namespace", "workload"])
async def test_warnings_only_keeps_the_pods_that_had_one_in_the_period(history, scope):
    add_web(history)
    history.add(pod_of("web-a-2", "ReplicaSet", "web-a"))
    history.add(event_about("Pod", "web-a-2", "v1", second=500))
    assert (await only_lane(history, warnings_only=True, **scope)).pod.name == "web-a-2"
    assert (await ask(history, 600, 700, warnings_only=True, **scope)).total == 0


async def test_pages_cut_through_groups(history):
    history.add(*(pod_of(f"{db}-{n}", "StatefulSet", db) for db in "ab" for n in range(3)))
    pages = [await ask(history, offset=offset, page_size=2) for offset in (0, 2, 4, 6)]
    names = [[lane.pod.name for group in page.groups for lane in group.lanes] for page in pages]
    assert names == [["a-0", "a-1"], ["a-2", "b-0"], ["b-1", "b-2"], []]
    assert {page.total for page in pages} == {6}
    assert [group.total for group in pages[1].groups] == [3, 3]


async def test_a_node_has_its_own_marks_and_the_pods_that_were_on_it(history):
    history.add(pod_of("db-0", "StatefulSet", "db"), pod(name="bare"), pod(name="x", node="node-2"))
    history.add(node_event("node-1", 50))
    node = {"namespace": "", "kind": "Node", "name": "node-1"}
    assert await groups(history, **node) == {
        "Node/node-1": [],
        "StatefulSet.apps/db": ["db-0"],
        "/": ["bare"],
    }
    assert types((await ask(history, **node)).groups[0].marks) == ["WARNING"]


async def test_a_gap_counts_if_any_of_it_is_in_the_period(history):
    history.relist("Pod", ready_pod())
    history.now = moment(3000)
    history.relist("Pod", ready_pod(), gap="410")
    assert [gap.reason for gap in (await ask(history, 2500, 2600)).gaps] == ["changes_missed"]
    assert list((await ask(history, 3001, 3100)).gaps) == []


async def test_a_pod_whose_records_are_damaged_is_still_ready_and_then_deleted(history):
    history.add(ready_pod())
    history.add(event_about("Pod", "web-a-1", "v1", second=600))
    history.delete(ready_pod())
    history.run(lambda db: db.execute("UPDATE records SET body = '{', type = 'Warning'"))
    lane = await only_lane(history, 500, 2000)
    assert (states(lane), lane.deleted) == ([("READY", 500)], True)
    assert [mark.message for mark in lane.marks] == ["the record is damaged"]


async def test_the_first_releases_database_has_lanes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript((FORMATS / "v1.sql").read_text())
    history = History(tmp_path / "old.db")
    with closing(history.database):
        assert await groups(history) == {"ReplicaSet/web-1": ["web"], "/": ["gone"]}
        web = await only_lane(history, kind="Pod", name="web")
    assert states(web) == [("UNSPECIFIED", 0), ("FAILED", 9), ("READY", 11)]


async def test_sorting_a_long_crash_loop_needs_no_temporary_file(history):
    in_memory = [(2,)]
    assert await history.database.read(lambda db: [*db.execute("PRAGMA temp_store")]) == in_memory


async def test_namesakes_have_a_lane_each(history):
    first, second = (
        ready_pod("db-0", owned_by("StatefulSet", "db") | {"uid": uid}) for uid in ("one", "two")
    )
    history.add(first)
    history.add(event_about("Pod", "db-0", "v1", uid="one", second=600))
    history.delete(first)
    history.add(second)
    for scope in ({}, {"kind": "StatefulSet", "name": "db"}, {"kind": "Pod", "name": "db-0"}):
        (group,) = (await ask(history, **scope)).groups
        found = {lane.pod.uid: (lane.deleted, types(lane.marks)) for lane in group.lanes}
        assert found == {"one": (True, ["WARNING"]), "two": (False, [])}


async def test_too_many_pods_are_refused_but_a_workload_is_still_shown(history, monkeypatch):
    monkeypatch.setattr(pods, "MOST_PODS", 2)
    add_web(history)
    history.add(pod(name="bare"))
    assert (await ask(history)).total == 2
    history.add(pod_of("db-0", "StatefulSet", "db"))
    with pytest.raises(InvalidInput, match="over 2 pods lived in this period"):
        await ask(history)
    assert (await ask(history, **WEB)).total == 1


async def test_endless_calls_leave_room_for_queries_and_stop_with_their_callers(
    history, monkeypatch
):
    began = threading.Event()

    def endless(db, *_):
        began.set()
        db.execute(
            "WITH RECURSIVE n AS (VALUES (1) UNION ALL SELECT * FROM n) SELECT count(*) FROM n"
        )

    history.add(pod())
    api = servicer_of(history)
    request = pb.ListLanesRequest(namespace="shop", since=moment(0), until=moment(2000))
    with monkeypatch.context() as patched:
        patched.setattr(lane_page, "find", endless)
        calls = [asyncio.create_task(api.ListLanes(request, None)) for _ in range(2 * READERS)]
        try:
            assert await asyncio.to_thread(began.wait, 60)
            assert (await asyncio.wait_for(api.Query(pb.QueryRequest(), None), 60)).records
        finally:
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)
    assert (await api.ListLanes(request, None)).total == 1


async def test_a_caller_sees_only_the_kinds_that_it_may_list(history):
    add_web(history)
    history.add(event_about("Pod", "web-a-1", "v1"), node_event("node-1", 50))
    CALLER.set(Reader("Pod"))
    (group,) = (await ask(history)).groups
    assert (group.name, list(group.marks), list(group.lanes[0].marks)) == ("web-a", [], [])
    for scope in (WEB, {"kind": "Node", "name": "node-1"}):
        found = (await ask(history, **scope)).groups
        assert not any(each.marks for group in found for each in (group, *group.lanes))
        assert (await ask(history, warnings_only=True, **scope)).total == 0
    with pytest.raises(PermissionDenied, match="Pod"):
        await ask(history, namespace="", kind="Node", name="node-1")
    CALLER.set(Reader("Deployment", "Event"))
    with pytest.raises(PermissionDenied, match="Pod"):
        await ask(history, **WEB)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"namespace": ""}, "need a namespace"),
        ({"kind": "Deployment"}, "both the kind and the name"),
        ({"source": "gap"}, "unknown source 'gap'"),
        ({"since": 10, "until": 5}, "since is later than until"),
    ],
)
async def test_a_bad_request_is_refused_with_its_cause(history, fields, words):
    with pytest.raises(InvalidInput, match=words):
        await ask(history, **fields)


@pytest.mark.parametrize("text", ["eb-", "%", "w_b", "w*", "\\", "'", "WEB", "\0", "web\0"])
async def test_part_of_a_name_is_plain_text(history, text):
    history.add(pod(name="web-1"), pod(name="db-1"))
    expected = {"web-1"} if text == "eb-" else set()
    found = await servicer_of(history).Query(pb.QueryRequest(name_contains=text), None)
    assert {record.object.name for record in found.records} == expected
    assert (await ask(history, name_contains=text)).total == len(expected)
