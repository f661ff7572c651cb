"""Pods, Events and routes files."""

import json
from datetime import UTC, datetime, timedelta

from oarlock.times import format_time
from oarlock_observer.model.records import Cluster
from oarlock_observer.routing.base import Mode
from oarlock_observer.routing.loading import Reading
from oarlock_observer.routing.source import Source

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


def load_routes(path, environ, *, compatible=False):
    """The routes, and warnings about them."""
    return Reading(Source.read(path), environ, Mode(compatible)).result()


def routes_from(directory, text, *, compatible=False, **environ):
    path = directory / "routes.yaml"
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return load_routes(path, environ, compatible=compatible)[0]


def to_all(**receivers):
    """A routes file that sends everything to each of these."""
    return {
        "route": {"match": [{"receiver": name} for name in receivers]},
        "receivers": [{"name": name, **block} for name, block in receivers.items()],
    }


def to_file(path, **options):
    return to_all(out={"file": {"path": str(path), **options}})


def reasons(records):
    return [record.reason for record in records]
