"""The story of a workload or a node, from a real database."""

import contextlib
import sqlite3
from datetime import timedelta

import pytest

from oarlock.errors import InvalidInput
from oarlock.keys import Kind
from oarlock.rpc.access import CALLER, PermissionDenied
from oarlock.v1 import observer_pb2 as pb
from oarlock_observer.model.facts import Fact, make_record
from oarlock_observer.model.records import Reference, Subject
from oarlock_observer.store import history as store_history
from oarlock_observer.store import schema, story
from oarlock_observer.store.history import MAX_INTEGER
from tests.support.observer.builders import CLUSTER, at, cond, moment, pod
from tests.support.observer.history import DAY, prune, servicer_of
from tests.support.observer.ownership import (
    Reader,
    add_web,
    event_about,
    node_event,
    owned_by,
    pod_of,
    replica_set,
)
from tests.support.observer.queries import pages
from tests.support.observer.workloads import node, stored, workload

ROLLOUT = "argoproj.io/v1alpha1"


async def ask(history, kind="Deployment.apps", name="web", namespace="shop", **more):
    request = pb.StoryRequest(namespace=namespace, kind=kind, name=name, **more)
    return await servicer_of(history).Story(request, None)


async def told(history, *arguments, **more):
    records = (await ask(history, *arguments, **more)).records
    return [f"{record.object.name or record.object.kind} {record.reason}" for record in records]


async def names(history, *arguments, **more):
    return {line.split()[0] for line in await told(history, *arguments, **more)}


async def test_it_has_all_that_a_deleted_workload_owned_and_nothing_of_its_neighbours(history):
    add_web(history)
    target = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": target}
    history.add(stored(hpa | {"metadata": {"name": "scaler"}}))
    history.add(
        event_about("Deployment", "web", reason="Scaled"),
        event_about("ReplicaSet", "web-a", second=11, reason="FailedCreate"),
        event_about("Pod", "web-a-1", "v1", uid="", second=12),
        event_about("Deployment", "web", "example.com/v1", reason="OtherGroup"),
        event_about("Pod", "web-a-1", "v1", namespace="other", reason="OtherNamespace"),
    )
    history.add(workload("StatefulSet", meta={"uid": "other-kind"}))
    history.add(workload(meta={"namespace": "other", "uid": "elsewhere"}))
    history.add(pod_of("web-0", "StatefulSet", "web", "other-kind"))
    history.add(pod_of("stray", "ReplicaSet", "web-a", "an-earlier-one"))
    history.delete(workload())
    history.delete(replica_set("web-a", "Deployment", "web"))
    history.restart()
    assert await told(history) == [
        *("web created", "web-a created", "web-a-1 created", "web-a-1 scheduled", "scaler created"),
        *("web Scaled", "web-a FailedCreate", "web-a-1 BackOff", "web deleted", "web-a deleted"),
    ]
    assert (await ask(history)).other_kinds == ["Deployment.example.com", "StatefulSet.apps"]


async def test_every_object_that_had_the_name_is_in_it(history):
    add_web(history)
    history.delete(workload())
    history.add(workload(meta={"uid": "second", "creationTimestamp": at(2000)}))
    history.add(replica_set("web-b", "Deployment", "web", "second"))
    lines = await told(history)
    assert (lines.count("web created"), lines.count("web deleted")) == (2, 1)
    assert await names(history) == {"web", "web-a", "web-a-1", "web-b"}


@pytest.mark.parametrize("spelling", ["Rollout.argoproj.io", "rollouts", "rollout.argoproj"])
async def test_a_kind_that_is_not_followed_is_found_through_what_it_owns(history, spelling):
    history.add(replica_set("web-a", "Rollout", "web", version=ROLLOUT))
    history.add(pod_of("web-a-1", "ReplicaSet", "web-a"))
    history.add(event_about("Rollout", "web", ROLLOUT))
    assert await names(history, spelling) == {"web", "web-a", "web-a-1"}
    assert (await ask(history, spelling)).kind == "Rollout.argoproj.io"
    assert await names(history) == set()


async def test_owners_are_followed_to_any_depth_and_from_outside_any_namespace(history):
    fleet = owned_by("Fleet", "all", version="example.com/v1")
    history.add(workload(meta=fleet))
    history.add(replica_set("web-a", "Deployment", "web"))
    history.add(pod_of("web-a-1", "ReplicaSet", "web-a"))
    history.add(pod(name="far", meta=fleet | {"namespace": "other"}))
    assert await names(history, "Fleet.example.com", "all", "") == {
        "web",
        "web-a",
        "web-a-1",
        "far",
    }


async def test_owners_that_own_each_other_end_the_search(history):
    history.add(replica_set("a", "ReplicaSet", "b"), replica_set("b", "ReplicaSet", "a"))
    assert await told(history, "ReplicaSet.apps", "a") == ["a created", "b created"]


async def test_a_write_to_a_kind_that_is_not_followed_is_in_its_owners_story(history):
    service = Reference("v1", "Service", "shop", "hello", "uid-service")
    owner = Subject(owner=Reference("serving.knative.dev/v1", "Revision", "", "hello", "uid-r"))
    write = make_record(CLUSTER, "write", service, owner, Fact("create", ""), now=history.now)
    history.run(lambda db: store_history.append(db, [write]))
    assert await told(history, "Revision.serving.knative.dev", "hello") == ["hello create"]
    prune(history, later=15 * DAY)
    assert history.run(lambda db: db.execute("SELECT * FROM owners").fetchall()) == []


async def test_what_lives_keeps_its_owner_past_retention_and_what_is_gone_is_forgotten(history):
    add_web(history)
    history.delete(pod_of("web-a-2", "ReplicaSet", "web-a"))
    history.now += 15 * DAY
    history.add(event_about("Pod", "web-a-1", "v1"))
    prune(history)
    assert await told(history) == ["web-a-1 BackOff"]
    kept = history.run(lambda db: db.execute("SELECT name FROM owners ORDER BY name").fetchall())
    assert kept == [("web-a",), ("web-a-1",)]


async def test_pods_from_before_the_upgrade_find_their_workload(open_history, tmp_path):
    def hashed(name, label):
        return pod_of(f"{name}-1", "ReplicaSet", name, labels={label: name.rpartition("-")[2]})

    source = open_history()
    source.add(pod_of("db-0", "StatefulSet", "db"))
    source.now += 15 * DAY
    source.add(event_about("Pod", "db-0", "v1"))
    source.delete(
        hashed("web-5d4f8b7c9", "pod-template-hash"),
        hashed("web-api-5d4f8b7c9", "pod-template-hash"),
        hashed("web-6c7d8f9b4", "rollouts-pod-template-hash"),
        pod_of("nightly-29540160-x", "Job", "nightly-29540160", version="batch/v1"),
        pod_of("nightly-manual-x", "Job", "nightly-manual", version="batch/v1"),
    )
    prune(source)
    path = tmp_path / "v1.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as old:
        schema.migrate(old, path, schema.MIGRATIONS[:1])
        old.execute("ATTACH ? AS new", (str(source.database.path),))
        for table in ("records", "summaries"):
            columns = ", ".join(row[1] for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
    upgraded = open_history(path=path)
    assert await names(upgraded) == {"web-5d4f8b7c9-1"}
    assert await names(upgraded, "CronJob.batch", "nightly") == {"nightly-29540160-x"}
    assert await told(upgraded, "StatefulSet.apps", "db") == ["db-0 BackOff"]


@pytest.fixture
def _troubled_nodes(history):
    """web-a-1 is on node-1 from second 0 to second 1,000."""
    add_web(history)
    history.add(pod(name="neighbour", meta={"namespace": "other"}))
    for name in ("node-1", "node-2"):
        history.add(node(cond("Ready", "True", -100), name=name))
        for second, status in ((-50, "False"), (-40, "True"), (20, "False"), (2000, "True")):
            history.see(node(cond("Ready", status, second), name=name))
        history.add(node_event(name, 21, reason="SystemOOM"))
        history.add(node_event(name, 22, reason="Starting", type="Normal"))
    history.delete(pod_of("web-a-1", "ReplicaSet", "web-a"))


@pytest.mark.usefixtures("_troubled_nodes")
async def test_a_nodes_trouble_is_in_it_only_while_a_pod_was_there(history):
    of_nodes = [line for line in await told(history) if line.startswith("node")]
    assert of_nodes == ["node-1 node_condition", "node-1 SystemOOM"]


@pytest.mark.usefixtures("_troubled_nodes")
async def test_a_nodes_story_has_all_its_own_records_and_those_of_its_pods(history):
    lines = await told(history, "Node", "node-1", "")
    assert lines.count("node-1 node_condition") == 4
    assert {"node-1 Starting", "web-a-1 deleted", "neighbour scheduled"} <= set(lines)
    assert await names(history, "Node", "node-1", "shop") == {"node-1", "web-a-1"}


async def test_a_gap_counts_if_it_overlaps_both_the_period_and_the_workloads_life(history):
    def miss(kind, start, end, *objects):
        history.now = moment(start)
        history.relist(kind, *objects)
        history.now = moment(end)
        history.relist(kind, *objects, gap="410")

    miss("Event", -200, -100)
    history.now = moment(0)
    add_web(history)
    miss("Pod", 100, 200, pod_of("web-a-1", "ReplicaSet", "web-a"))
    miss("DaemonSet.apps", 100, 200)
    gaps = {"Pod", "Event", "DaemonSet"}
    assert await names(history) & gaps == {"Pod"}
    assert await names(history, since=moment(150)) == {"Pod"}
    assert await names(history, since=moment(201)) == set()
    assert await names(history, name="never-seen") == {"Pod", "Event"}


async def test_pages_join_up_even_across_a_restart(history):
    add_web(history)
    history.add(*(event_about("Deployment", "web", second=second) for second in (9, 3, 7, 5)))
    whole = list((await ask(history)).records)
    request = pb.StoryRequest(namespace="shop", kind="Deployment.apps", name="web", page_size=3)
    assert await pages(servicer_of(history).Story, request) == [whole[:3], whole[3:6], whole[6:]]
    request.page_token = ""
    anew = await pages(lambda request, _: servicer_of(history).Story(request, None), request)
    assert anew == [whole[:3], whole[3:6], whole[6:]]
    period = await ask(history, since=moment(3), until=moment(7))
    assert [record.time.ToDatetime().second for record in period.records] == [3, 5]


async def test_a_cut_keeps_the_latest_records_the_changes_and_some_warnings(history):
    add_web(history)
    history.add(event_about("Pod", "web-a-1", "v1", second=5, reason="Bad"))
    fine = {"type": "Normal", "reason": "Fine"}
    history.add(*(event_about("Pod", "web-a-1", "v1", second=n, **fine) for n in range(10, 20)))
    found = await ask(history, limit=4)
    assert [record.reason for record in found.records] == ["created", "Bad", *["Fine"] * 4]
    assert (found.omitted, found.cut_time.seconds) == (9, moment(16).timestamp())
    assert not (await ask(history)).HasField("cut_time")


def test_the_rest_of_the_history_adds_no_work(history):
    def steps(db):
        taken, kinds = [], frozenset(map(Kind.parse, ("Deployment.apps", "ReplicaSet.apps", "Pod")))
        always = (-MAX_INTEGER, MAX_INTEGER, 1000, kinds | {story.NODE})
        db.set_progress_handler(lambda: taken.append(1), 10)
        found = story.find(
            db, story.Wanted("shop", Kind("Deployment", "apps"), "web", *always, True)
        )
        db.set_progress_handler(None, 0)
        assert len(found.places) == 4
        return len(taken)

    def add_others(numbers):
        for namespace, name in (("shop", "app-{}"), ("tenant-{}", "web")):
            each = [{"namespace": namespace.format(n), "uid": f"{name}{n}"} for n in numbers]
            history.add(*(workload(name=name.format(m["uid"]), meta=m) for m in each))
            meta = [owned_by("ReplicaSet", "web-a", namespace=f"tenant-{n}") for n in numbers]
            history.add(*(pod(name="web-a-1", uid=name + m["namespace"], meta=m) for m in meta))

    add_web(history)
    add_others(range(10))
    history.run(steps)  # the statements are compiled once
    few = history.run(steps)
    add_others(range(10, 200))
    assert history.run(steps) < 1.2 * few


@pytest.mark.usefixtures("_troubled_nodes")
@pytest.mark.parametrize(
    ("kinds", "seen", "withheld"),
    [
        ("Deployment ReplicaSet Pod Event", "web web-a web-a-1", "Node"),
        ("Deployment Event Node", "web", "Pod ReplicaSet.apps"),
        ("Pod", "web-a-1", "Deployment.apps Event Node ReplicaSet.apps"),
        ("Pod Node", "web-a-1 node-1", "Deployment.apps Event ReplicaSet.apps"),
    ],
)
async def test_a_caller_sees_what_it_may_list_and_is_told_of_the_rest(
    history, kinds, seen, withheld
):
    history.add(event_about("Pod", "web-a-1", "v1"))
    CALLER.set(Reader(*kinds.split()))
    found = await ask(history)
    assert {record.object.name for record in found.records} == set(seen.split())
    assert "Event" in kinds or "event" not in {record.source for record in found.records}
    assert found.withheld_kinds == withheld.split()


async def test_a_caller_that_may_list_neither_the_kind_nor_pods_is_refused(history):
    add_web(history)
    CALLER.set(Reader("Event", "ReplicaSet"))
    with pytest.raises(PermissionDenied, match=r"neither Deployment\.apps nor Pod"):
        await ask(history)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"kind": ""}, "needs the kind and the name"),
        ({"name": "a\0b"}, "needs the kind and the name"),
        ({"kind": "'; --"}, "malformed kind"),
        ({"kind": "Pod"}, "its Timeline"),
        ({"since": moment(2), "until": moment(2) - timedelta(seconds=1)}, "later than until"),
        ({"page_token": "x"}, "page_token"),
    ],
)
async def test_a_bad_request_is_refused_with_its_cause(history, request_, cause):
    with pytest.raises(InvalidInput, match=cause):
        await ask(history, **request_)


async def test_a_damaged_record_costs_only_itself(history):
    add_web(history)
    history.add(event_about("Deployment", "web"))
    history.run(lambda db: db.execute("UPDATE records SET body = x'ff' WHERE name != 'web-a'"))
    assert await told(history) == [
        *("web record_damaged", "web-a created", "web-a-1 record_damaged"),
        *("web-a-1 record_damaged", "web record_damaged"),
    ]


async def test_knative_s_service_and_the_core_one_have_separate_stories(history):
    knative = "Service.serving.knative.dev"
    history.add(event_about("Service", "web", "serving.knative.dev/v1", "k", reason="Released"))
    assert (await told(history, "Service"), (await ask(history, "Service")).kind) == ([], "Service")

    history.add(event_about("Service", "web", "v1", "core", reason="Balanced"))
    history.add(pod_of("stray", "Service", "web", "core", "v1"))
    assert await told(history, knative) == ["web Released"]
    assert await names(history, "services") == {"web", "stray"}
    assert "web Released" not in await told(history, "Service")
    assert (await ask(history, "Service")).other_kinds == [knative]
