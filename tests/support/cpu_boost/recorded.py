"""Pods as admission leaves them, with a record, and as a node then reports them."""

import copy
from datetime import timedelta

from oarlock.times import format_time, parse_time
from oarlock_cpu_boost.decide.admission import boost_pod
from oarlock_cpu_boost.decide.figures.marking import as_control, record_of, with_record
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.figures.workloads import workload_of


def patched(the_pod, verdict):
    result = copy.deepcopy(the_pod)
    for step in verdict.patch:
        *parents, last = (part.replace("~1", "/") for part in step["path"].split("/")[1:])
        target = result
        for part in parents:
            target = target[int(part) if isinstance(target, list) else part]
        if step["op"] == "remove":
            del target[last]
        else:
            target[last] = copy.deepcopy(step["value"])
    return result


def admitted(the_pod, the_boost, now, *, control=False, constraints=None):
    """The pod as it is stored, and on a node from the start."""
    boost = parse_boost(the_boost)
    admission = boost_pod(the_pod, boost, constraints or Constraints(), now, remove_limits=False)
    record = record_of(the_pod, boost, workload_of(the_pod, "default", now), admission, now)
    stored = patched(the_pod, (as_control if control else with_record)(the_pod, admission, record))
    name, created = stored["metadata"]["name"], format_time(now)
    stored["metadata"] |= {
        "namespace": "default",
        "uid": f"{name} at {created}",
        "creationTimestamp": created,
    }
    stored["spec"]["nodeName"] = "node"
    return stored


def node_status(the_pod, started, ready=None, restarts=0):
    """The times are in seconds from the pod's creation."""

    def at(seconds):
        created = parse_time(the_pod["metadata"]["creationTimestamp"])
        return format_time(created + timedelta(seconds=seconds))

    is_ready = {"status": "False" if ready is None else "True"}
    state = {"running": {"startedAt": at(started)}}
    return {
        "phase": "Running",
        "conditions": [{"type": "Ready", **is_ready, "lastTransitionTime": at(ready or started)}],
        "containerStatuses": [{"name": "app", "state": state, "restartCount": restarts}],
    }


def owned_by(the_pod, kind, name, **labels):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
    the_pod["metadata"]["ownerReferences"] = [owner]
    the_pod["metadata"]["labels"] |= {key.replace("_", "-"): v for key, v in labels.items()}
    return the_pod
