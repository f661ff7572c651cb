"""Pods, Events and a history that is fed without a gateway."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from oarlock.times import format_time
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.model.changes import decode
from oarlock_observer.model.records import Cluster
from oarlock_observer.recording.recorder import Batch, EventRecorder, PodRecorder, Policy
from oarlock_observer.routing.loading import load_routes
from oarlock_observer.routing.routes import Routes
from oarlock_observer.store import history, outbox
from oarlock_observer.store.database import Database
from oarlock_observer.store.summaries import load_position

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
OBSERVED = 1000
"""The observer's clock, in seconds after START."""
CLUSTER = Cluster("test", "cluster-uid", "staging")
AWKWARD = "'); DROP TABLE records;-- \"%_\\ \r\nX-Evil: 1\n\x00\x1b[2J\x7f\x9b\u2028\u202e é😀"


def moment(seconds):
    return START + timedelta(seconds=seconds)


def at(seconds):
    return format_time(moment(seconds), micro=not isinstance(seconds, int))


def pod(*statuses, name="web", uid="", node="node-1", meta=None, spec=None, **status):
    return {
        "metadata": {
            "namespace": "shop",
            "name": name,
            "uid": uid or f"uid-{name}",
            "creationTimestamp": at(0),
            **(meta or {}),
        },
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app:1"}]}
        | (spec or {}),
        "status": {"phase": "Running", "containerStatuses": list(statuses), **status},
    }


def deleting(since=50, grace=30):
    return {"deletionTimestamp": at(since + grace), "deletionGracePeriodSeconds": grace}


def cond(type_, status, seconds, reason="", **more):
    changed = at(seconds)
    return {"type": type_, "status": status, "lastTransitionTime": changed, "reason": reason} | more


def ended(run="a", code=1, reason="Error", since=2, until=9, **more):
    times = {"startedAt": at(since), "finishedAt": at(until)}
    return {"terminated": {"containerID": run, "exitCode": code, "reason": reason, **times, **more}}


def container(state, run="a", restarts=0, last=None, name="app", **more):
    counted = {"restartCount": restarts, "lastState": last or {}}
    return {"name": name, "containerID": run, "state": state, **counted, **more}


def running(run="a", since=2, **more):
    return container({"running": {"startedAt": at(since)}}, run, **more)


def waiting(reason, run="", **more):
    return container({"waiting": {"reason": reason}}, run, **more)


def event(name="web.1", uid="", about=None, namespace="shop", **fields):
    subject = {"apiVersion": "v1", "kind": "Pod", "name": "web", "uid": "uid-web"}
    return {
        "metadata": {
            "namespace": namespace,
            "name": name,
            "uid": uid or f"uid-{name}",
            "creationTimestamp": at(1),
        },
        "involvedObject": subject | {"namespace": namespace} | (about or {}),
        "reason": "BackOff",
        "message": "Back-off restarting",
        "type": "Warning",
        "source": {"component": "kubelet", "host": "node-1"},
        "firstTimestamp": at(10),
        "lastTimestamp": at(10),
        "count": 1,
        **fields,
    }


def routes_from(directory, text, **environ):
    path = directory / "routes.yaml"
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return load_routes(path, environ)[0]


def to_all(**receivers):
    """A routes file that sends everything to each of these."""
    return {
        "route": {"match": [{"receiver": name} for name in receivers]},
        "receivers": [{"name": name, **block} for name, block in receivers.items()],
    }


def reasons(records):
    return [record.reason for record in records]


class History:
    """Each call is one batch of the feed, and returns the records that it added."""

    def __init__(self, path, routes=None, **policy):
        self.database = Database(path)
        self.policy = Policy(CLUSTER, routes or Routes(), **policy)
        self.now = moment(OBSERVED)
        self._versions = itertools.count(self.position("Pod").lists * 1000 + 100)
        self._listed = set()

    def restart(self):
        self.database.close()
        self.database = Database(self.database.path)

    def change(self, type_, obj=None):
        version = (obj or {}).get("metadata", {}).get("resourceVersion") or next(self._versions)
        change = pb.Change(type=pb.ChangeType.Value(f"CHANGE_TYPE_{type_}"))
        if obj:
            metadata = obj["metadata"] | {"resourceVersion": str(version)}
            change.object = json.dumps(obj | {"metadata": metadata})
        if type_ not in ("LIST_BEGIN", "LISTED"):
            change.cursor, change.resource_version = f"v1:{version}", str(version)
        return change

    def feed(self, kind, changes, **options):
        recorder = PodRecorder if kind == "Pod" else EventRecorder
        batch = Batch(list(map(decode, changes)), self.now, self._listed, **options)
        return self.run(lambda db: recorder(db, self.policy, batch).store()).records

    def see(self, *objects, type_="MODIFIED", **options):
        kind = "Pod" if "spec" in objects[0] else "Event"
        return self.feed(kind, [self.change(type_, obj) for obj in objects], **options)

    def add(self, *objects, **options):
        return self.see(*objects, type_="ADDED", **options)

    def delete(self, *objects):
        return self.see(*objects, type_="DELETED")

    def relist(self, kind, *objects, gap="", whole=True, **options):
        changes = [pb.Change(type=pb.CHANGE_TYPE_LIST_BEGIN, gap=gap)]
        changes += [self.change("LISTED", obj) for obj in objects]
        return self.feed(kind, changes + [self.change("LIST_END")] * whole, **options)

    def run(self, work):
        """On the writer's thread, since a worker may be using it too."""
        return self.database.submit(work).result()

    def position(self, kind):
        return self.run(lambda db: load_position(db, kind))

    def find(self, **where):
        return self.run(lambda db: history.find(db, history.Filter(**where), 10_000)).records

    def tally(self, receiver):
        return self.run(outbox.tallies).get(receiver, outbox.Tally())

    def backlog(self, receiver):
        return self.run(lambda db: outbox.pending(db, receiver, 10_000))[0]
