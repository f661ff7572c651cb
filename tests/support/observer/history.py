"""A real database that is fed without a gateway, on a clock that the test sets."""

import asyncio
import itertools
import json
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from oarlock.keys import Kind
from oarlock.v1 import gateway_pb2 as pb
from oarlock_observer.api.servicer import ObserverServicer
from oarlock_observer.decide.changes import Hasher
from oarlock_observer.feed.live_subjects import LiveSubjects
from oarlock_observer.feed.subject_lookup import SubjectLookup
from oarlock_observer.model.changes import decode
from oarlock_observer.recording.batch import Batch, RecordingPolicy
from oarlock_observer.recording.change_recorder import ChangeRecorder
from oarlock_observer.recording.event_recorder import EventRecorder
from oarlock_observer.recording.pod_recorder import PodRecorder
from oarlock_observer.recording.pruner import Pruner
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.routing.routes import Routes
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.store import hash_key, outbox
from oarlock_observer.store import history as store_history
from oarlock_observer.store.database import Database
from oarlock_observer.store.positions import load_position
from oarlock_observer.store.retention import prune_step
from tests.support.observer.builders import CLUSTER, OBSERVED, moment

DAY = timedelta(days=1)
FORMATS = Path(__file__).with_name("formats")
"""A dump of each released version of the database."""


class History:
    """Each call is one batch of the feed, and returns the records that it added."""

    def __init__(self, path, routes=None, **policy):
        self.database = Database(path)
        self.policy = RecordingPolicy(CLUSTER, routes or Routes(), **policy)
        self.hasher = Hasher(hash_key.load(path))
        self.now = moment(OBSERVED)
        self._versions = itertools.count(self.position("Pod").lists * 1000 + 100)
        self._listed = set()

    def clock(self):
        return self.now

    def restart(self):
        self.database.close()
        self.database = Database(self.database.path)

    def change(self, type_, obj=None):
        version = (obj or {}).get("metadata", {}).get("resourceVersion") or next(self._versions)
        change = pb.Change(type=pb.ChangeType.Value(f"CHANGE_TYPE_{type_}"))
        if obj:
            metadata = obj["metadata"] | {"resourceVersion": str(version)}
            change.managed_fields = json.dumps(metadata.pop("managedFields", []))
            change.object = json.dumps(obj | {"metadata": metadata})
        if type_ not in ("LIST_BEGIN", "LISTED"):
            change.cursor, change.resource_version = f"v1:{version}", str(version)
        return change

    def feed(self, kind, changes, **options):
        recorders = {"Pod": PodRecorder, "Event": EventRecorder}
        recorder = recorders.get(kind) or ChangeRecorder.of(Kind.parse(kind), self.hasher)
        batch = Batch(list(map(decode, changes)), self.now, self._listed, **options)
        return self.run(lambda db: recorder(db, self.policy, batch).store()).records

    def see(self, *objects, type_="MODIFIED", **options):
        kind = "Pod" if "spec" in objects[0] else "Event"
        kind = str(Kind.of(objects[0])) if "kind" in objects[0] else kind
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
        wanted = store_history.Filter(**where)
        return self.run(lambda db: store_history.find(db, wanted, 10_000, now=self.now)).records

    def counts(self, receiver):
        return self.run(outbox.receiver_counts).get(receiver, outbox.ReceiverCounts())

    def backlog(self, receiver):
        return self.run(lambda db: outbox.pending(db, receiver, 10_000, now=self.now))[0]


def prune(history, *, later=timedelta(), age=14 * DAY, size=1 << 30, **room):
    while history.run(lambda db: prune_step(db, history.now + later, age, size, **room)).more:
        pass


def writer_of(history):
    pruner = Pruner(history.database, ObserverSettings(), [], history.clock)
    return HistoryWriter(history.database, history.policy, pruner, {})


def servicer_of(history):
    return ObserverServicer(writer_of(history), history.clock)


def lookup_of(history, read, kube=None, kinds=("Job",)):
    """`read` stands for the gateway's cache, and `kube` for the API server."""
    gateways, live = SimpleNamespace(read=read), LiveSubjects(kube)
    cached = [Kind.parse(kind) for kind in kinds]
    return SubjectLookup(writer_of(history), gateways, live, lambda: asyncio.sleep(0), cached)
