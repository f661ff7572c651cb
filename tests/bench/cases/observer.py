"""How fast the observer stores records, and finds them in a large history."""

import contextlib
import os
import random
import sqlite3
import time
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

from oarlock import times
from oarlock.keys import EVENT, Object
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.observer_pb2_grpc import ObserverServiceStub
from oarlock_observer.model.facts import Fact, make_record
from oarlock_observer.model.records import Cluster, Record, Reference, Subject
from oarlock_observer.store import history, schema
from tests.bench import objects
from tests.bench.installs import require_code
from tests.bench.load import create_all
from tests.bench.run import Run, percentile, require, until
from tests.support import release

_STORY = (
    *("created", "scheduled", "initialized", "started", "ready"),
    *("unready", "ready", "terminating", "terminated", "deleted"),
)
_PODS_PER_BATCH = 2000
_EVENTS_PER_POD = 10
_TIMELINES = 200
_OURS, _RELEASE = "observer", "release-observer"


async def observer(run: Run) -> None:
    events, records = (
        run.size("events", 5000, _EVENTS_PER_POD),
        run.size("records", 1_000_000, len(_STORY)),
    )
    settings = {"observer": {"retention-size": "8Gi"}}
    async with run.cluster(workloads=False, services=["observer"], settings=settings) as sandbox:
        database = Path(sandbox.process("observer").settings["database"])
        with sandbox.stopped("observer"):
            _fill(database, records // len(_STORY))
            _start_release(run, database)
        run.result.sizes["database bytes"] = database.stat().st_size
        stub = sandbox.stub("observer", ObserverServiceStub)
        for number in run.rounds():
            await _ingest(run, (_RELEASE, _OURS) if number % 2 else (_OURS, _RELEASE), events)
            _ask_timelines(run, stub, records // len(_STORY))


def _start_release(run: Run, ours: Path) -> None:
    """The released observer, on the same gateway and with the same records. Ours is stopped."""
    sandbox, theirs = run.sandbox, ours.with_name("release.db")
    with contextlib.closing(sqlite3.connect(theirs, isolation_level=None)) as db:
        schema.migrate(db, theirs, schema.MIGRATIONS[:1])
        columns = ", ".join(row[1] for row in db.execute("PRAGMA table_info(records)"))
        db.execute("PRAGMA cache_size = -2000000")
        db.execute("ATTACH ? AS ours", (str(ours),))
        db.execute(f"INSERT INTO records SELECT {columns} FROM ours.records")
    model = sandbox.process(_OURS)
    own = {name: sandbox.ports.reserve() for name in ("address", "probe-address")}
    settings = model.settings | own | {"database": theirs}
    sandbox.run(_RELEASE, model.command, settings, model.env | release.environment())
    require_code(run, _RELEASE, released=True)


async def _ingest(run: Run, order: Sequence[str], count: int) -> None:
    """From a backlog, since this API server cannot take Events as fast as they are stored."""
    namespace = run.sandbox.create_namespace()
    pods = [f"web-{n}" for n in range(count // _EVENTS_PER_POD + 1)]
    await create_all(run.kube, (objects.pod(namespace, name, {"app": "web"}) for name in pods))
    await run.quiet()
    last = pb.QueryRequest(namespace=namespace, name=pods[-1], source="event")
    with contextlib.ExitStack() as everyone:
        holds = {name: everyone.enter_context(contextlib.ExitStack()) for name in order}
        for name, hold in holds.items():
            hold.enter_context(run.held(name))
        await create_all(run.kube, (_event(namespace, n) for n in range(1, count)))
        await run.kube.create(_event(namespace, count))
        for name, hold in holds.items():
            stub = run.sandbox.stub(name, ObserverServiceStub)
            await run.quiet()
            with run.timed("ingest" if name == _OURS else "ingest by the release") as lap:
                hold.close()
                await until(partial(_finds, stub, last))
            stored = _events_stored(stub, namespace)
            require(stored == count, f"{name} stored {stored} of {count} Events")
            run.record("records/s" if name == _OURS else "release, records/s", count / lap.seconds)


def _finds(stub: ObserverServiceStub, request: pb.QueryRequest) -> bool:
    return bool(stub.Query(request).records)


def _events_stored(stub: ObserverServiceStub, namespace: str) -> int:
    request, stored = pb.QueryRequest(namespace=namespace, source="event", page_size=1000), set()
    while True:
        page = stub.Query(request)
        stored.update(record.event.name for record in page.records)
        if not page.next_page_token:
            return len(stored)
        request.page_token = page.next_page_token


def _ask_timelines(run: Run, stub: ObserverServiceStub, pods: int) -> None:
    taken = []
    with run.timed("timelines"):
        for number in random.choices(range(pods), k=_TIMELINES):
            pod, began = _reference(number), time.perf_counter()
            found = stub.Timeline(pb.TimelineRequest(namespace=pod.namespace, name=pod.name))
            taken.append(time.perf_counter() - began)
            story = tuple(record.reason for record in found.records if record.source == "pod")
            require(story == _STORY, f"the timeline of {pod.name} is {story}")
    run.record("timeline, p50 ms", percentile(taken, 0.5) * 1000)
    run.record("timeline, p99 ms", percentile(taken, 0.99) * 1000)


def _fill(path: Path, pods: int) -> None:
    """With the observer's own code. A pod's records lie far apart, as they would in life."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        for pragma in ("journal_mode = OFF", "synchronous = OFF", "cache_size = -2000000"):
            db.execute(f"PRAGMA {pragma}")
        for start in range(0, pods, _PODS_PER_BATCH):
            history.append(db, _stories(range(start, min(pods, start + _PODS_PER_BATCH))))
        db.commit()
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _stories(numbers: range) -> list[Record]:
    now, cluster = times.now(), Cluster("bench")
    pods = [
        (
            _reference(n),
            Subject(
                node=f"node-{n % 5000}",
                owner=Reference("apps/v1", "ReplicaSet", name=f"app-{n // 10}"),
                labels={"app": f"app-{n // 10}", "pod-template-hash": "7d9c6b5f48"},
            ),
        )
        for n in numbers
    ]
    facts = [
        Fact(reason, f"The pod is {reason}", now - timedelta(seconds=60 - n), discriminator=str(n))
        for n, reason in enumerate(_STORY)
    ]
    return [make_record(cluster, "pod", *pod, fact, now=now) for fact in facts for pod in pods]


def _reference(number: int) -> Reference:
    return Reference("v1", "Pod", f"team-{number % 50}", f"app-{number}", f"{number:036}")


def _event(namespace: str, number: int) -> Object:
    pod = f"web-{number // _EVENTS_PER_POD}"
    about = {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": pod}
    return objects.new(
        EVENT,
        namespace,
        f"{pod}.{number}",
        involvedObject=about,
        reason="Pulled",
        type="Normal",
        message=f'Container image "{objects.IMAGE}" already present on machine',
        source={"component": "kubelet", "host": "node-1"},
        count=1,
    )
