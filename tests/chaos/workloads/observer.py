"""The observer must store what an undisturbed twin stores, and write each id to its file once."""

import contextlib
from collections import Counter
from datetime import timedelta

import grpc

from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from tests.support.observer.activity import Activity
from tests.support.observer.observers import (
    Observer,
    Pair,
    read_lines,
    write_routes,
)

_CLOCK_SLACK = timedelta(seconds=10)
"""A gap's times are the observer's own, and its gateway may have been this stale."""

_twins = {}


def prepare(sandbox):
    _twins[sandbox.dir] = Pair(sandbox, "", sandbox.dir).start().name
    receivers = {"file": {"file": {"path": str(sandbox.dir / "records.jsonl")}}}
    routes = write_routes(sandbox.dir / "routes.yaml", receivers)
    sandbox.restart("observer", {"routes-file": routes})


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self._activity = Activity(sandbox.api, namespace, rng)
        self._observer = Observer(sandbox, "observer", namespace)
        self._twin = Observer(sandbox, _twins[sandbox.dir], namespace)
        self._file = sandbox.dir / "records.jsonl"
        self._stored = []
        self.steps = self._activity.steps

    def check(self):
        """What was stored stays, under the same numbers."""
        request = pb.QueryRequest(namespace=self._observer.namespace, page_size=200)
        with contextlib.suppress(grpc.RpcError):  # it may be the victim
            records = self._observer.stub.Query(request, timeout=0.5).records
            stored = [(record.seq, record.id) for record in records]
            assert stored[: len(self._stored)] == self._stored
            self._stored = stored

    def settle(self):
        eventually(self._converged, 120)

    def end_state(self):
        return self._summary(self._observer.query())

    def _converged(self):
        records, expected = self._observer.query(), self._twin.query()
        activity = self._activity
        wanted = {"pods": sorted(activity.pods), "counts": dict(activity.counts)}
        assert self._summary(records) == self._summary(expected) == wanted

        # Either twin is left a gap by a 410, as after a compaction or an API server's restart.
        gaps = [*self._observer.query(source="gap"), *self._twin.query(source="gap")]
        excused = {
            _origin(record)
            for record in (*records, *expected)
            if any(_is_within(record, gap) for gap in gaps)
        }
        ours, theirs = (
            {(r.id, r.object.name, r.reason) for r in each if _origin(r) not in excused}
            for each in (records, expected)
        )
        assert ours == theirs, f"only one of the twins has {sorted(ours ^ theirs)}"

        written = Counter(line["id"] for line in read_lines(self._file))
        assert {written[record.id] for record in records} | set(written.values()) <= {1}

    @staticmethod
    def _summary(records):
        pods, counts = {}, Counter()
        for record in records:
            if record.reason == "created":
                pods[record.object.uid] = record.object.name
            elif record.reason == "deleted":
                del pods[record.object.uid]
            elif record.reason == "Noted":
                counts[record.event.name] += record.event.delta
        return {"pods": sorted(pods.values()), "counts": dict(counts)}


def _origin(record):
    """The UID of the pod or Event whose change it is."""
    return record.event.uid or record.object.uid


def _is_within(record, gap):
    since, until = gap.time.ToDatetime(), gap.observed_time.ToDatetime()
    return (
        record.source == gap.object.kind.lower()
        and since - _CLOCK_SLACK <= record.observed_time.ToDatetime() <= until + _CLOCK_SLACK
    )
