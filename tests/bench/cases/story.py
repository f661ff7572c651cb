"""How long a workload's timeline takes, in a history and in one ten times as large."""

import contextlib
import os
import sqlite3
import statistics
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, islice
from pathlib import Path

from oarlock import times
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.observer_pb2_grpc import ObserverServiceStub
from oarlock_observer.model.facts import Fact, make_record
from oarlock_observer.model.records import (
    Cluster,
    FieldChange,
    Occurrence,
    Record,
    Reference,
    Source,
    Subject,
)
from oarlock_observer.store import history, schema
from tests.bench.run import Run, require
from tests.support.cli.user import User

NAMESPACE, NAME = "shop", "checkout"
_ROLLOUTS, _PODS = 5, 10
_POD_LIFE = ("created", "scheduled", "container_started", "ready", "terminating", "deleted")
_POD_EVENTS = ("Scheduled", "Pulled", "Started", "Unhealthy")
STORY_RECORDS = 1 + _ROLLOUTS * (2 + _PODS * (len(_POD_LIFE) + len(_POD_EVENTS)))
_NAMESAKES = 10
"""Every tenth of the other workloads has the same name, in a namespace of its own."""
_CALLS = 20
_BATCH = 20_000


async def story(run: Run) -> None:
    large = run.size("records", 1_000_000, 10 * STORY_RECORDS)
    run.result.sizes["story records"] = STORY_RECORDS
    files = {size: run.plan.directory / f"{size}.db" for size in ("small", "large")}
    settings = {"observer": {"retention-size": "8Gi"}}
    async with run.cluster(workloads=False, services=["observer"], settings=settings) as sandbox:
        fill(files["small"], large // 10)
        fill(files["large"], large)
        for _, size in run.turns(list(files)):
            sandbox.restart("observer", {"database": files[size]})
            await run.quiet()
            stub = sandbox.stub("observer", ObserverServiceStub)
            with run.timed(size):
                taken = [_ask(stub) for _ in range(_CALLS)]
            run.record(f"{size}, RPC ms", statistics.median(taken) * 1000)
            run.record(f"{size}, command s", _run_command(User.of(sandbox)))


def _ask(stub: ObserverServiceStub) -> float:
    request = pb.StoryRequest(namespace=NAMESPACE, kind="Deployment.apps", name=NAME)
    began = time.perf_counter()
    found = stub.Story(request)
    taken = time.perf_counter() - began
    own = [record for record in found.records if record.source != "gap"]
    require(len(own) == STORY_RECORDS, f"the story has {len(own)} of {STORY_RECORDS} records")
    require({record.object.namespace for record in own} == {NAMESPACE}, "it has a namesake's")
    seconds = [record.time.seconds for record in own]
    require(seconds == sorted(seconds), "the story is out of order")
    return taken


def _run_command(user: User) -> float:
    began = time.perf_counter()
    result = user.run("timeline", f"deploy/{NAME}", "-n", NAMESPACE, "--since", "12h")
    taken = time.perf_counter() - began
    told = f"{_PODS} of {_PODS} new pods became ready" in " ".join(result.stdout.split())
    require(told, f"the command gave: {result.stderr or result.stdout}")
    return taken


def fill(path: Path, records: int) -> None:
    """With the observer's own code. The workloads take turns, so each one's records lie apart."""
    now = times.now()
    places = ((NAMESPACE, NAME), *islice(_other_workloads(), records // STORY_RECORDS - 1))
    workloads = [_records_of(namespace, name, now) for namespace, name in places]
    mixed = (record for turn in zip(*workloads, strict=True) for record in turn)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        schema.migrate(db, path)
        for pragma in ("journal_mode = OFF", "synchronous = OFF", "cache_size = -2000000"):
            db.execute(f"PRAGMA {pragma}")
        db.execute("BEGIN")
        while batch := list(islice(mixed, _BATCH)):
            history.append(db, batch)
        db.commit()
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _other_workloads() -> Iterator[tuple[str, str]]:
    for number in count():
        if number % _NAMESAKES == 0:
            yield f"tenant-{number}", NAME
        else:
            yield NAMESPACE if number % 2 else f"team-{number % 50}", f"app-{number}"


def _records_of(namespace: str, name: str, now: datetime) -> Iterator[Record]:
    """A Deployment that was rolled out once an hour."""

    def named(version: str, kind: str, suffix: str) -> Reference:
        return Reference(version, kind, namespace, name + suffix, f"{namespace}/{name}{suffix}")

    def record(source: Source, about: Reference, subject: Subject, fact: Fact) -> Record:
        return make_record(Cluster("bench"), source, about, subject, fact, now=now)

    deployment, began = named("apps/v1", "Deployment", ""), now - timedelta(hours=_ROLLOUTS + 1)
    yield record("change", deployment, Subject(), Fact("created", "It was created", began))
    for number in range(_ROLLOUTS):
        began += timedelta(hours=1)
        path = "spec.template.spec.containers[app].image"
        image = FieldChange(path, "changed", f"app:{number}", f"app:{number + 1}")
        change = Fact("changed", "It was changed", began, manager="helm", changes=(image,))
        yield record("change", deployment, Subject(), change._replace(discriminator=str(number)))
        replicas = named("apps/v1", "ReplicaSet", f"-7d9c6b5f4{number}")
        yield record("change", replicas, Subject(owner=deployment), Fact("created", "New", began))
        for index in range(_PODS):
            pod = named("v1", "Pod", f"-7d9c6b5f4{number}-{index:05}")
            subject = Subject(node=f"node-{index}", owner=replicas, labels={"app": name})
            for second, reason in enumerate(_POD_LIFE):
                at = began + timedelta(seconds=second)
                yield record("pod", pod, subject, Fact(reason, f"The pod is {reason}", at))
            for reason in _POD_EVENTS:
                identity = {"namespace": namespace, "name": pod.name, "uid": pod.uid + reason}
                event = Occurrence(**identity, first_seen=began, count=1, delta=1)
                yield record("event", pod, subject, Fact(reason, reason, began, event=event))
