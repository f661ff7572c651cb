"""Which workload a pod belongs to, told from the pod alone, so that it takes no read."""

import re
from datetime import datetime, timedelta

from oarlock.keys import Object
from oarlock.objects import controller_of, fingerprint, labels
from oarlock_cpu_boost.model.cpu import containers_cpu
from oarlock_cpu_boost.model.figures.stored import Workload

MAX_KIND_LENGTH = 63
MAX_NAME_LENGTH = 253

_TEMPLATE_HASHES = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
"""By the label whose value ends the names of their ReplicaSets."""
_SCHEDULED_JOB = re.compile(r"(.+)-([0-9]{8})")
"""A CronJob ends a Job's name with the minute that it was due, counted from the epoch."""
_LONGEST_JOB = timedelta(days=366)


def workload_of(pod: Object, namespace: str, now: datetime) -> Workload:
    """The pod is not validated yet, so its texts may be of any length."""
    owner = controller_of(pod) or {}
    kind, name = owner.get("kind"), owner.get("name")
    if not (kind and name) or kind == "Pod":
        return Workload(namespace, "Pod", "")
    if kind == "ReplicaSet":
        for label, parent in _TEMPLATE_HASHES.items():
            suffix = labels(pod).get(label)
            if suffix and name.endswith(f"-{suffix}"):
                kind, name = parent, name.removesuffix(f"-{suffix}")
                break
    elif kind == "Job" and (match := _SCHEDULED_JOB.fullmatch(name[:MAX_NAME_LENGTH])):
        since_due = timedelta(seconds=now.timestamp() - int(match[2]) * 60)
        if abs(since_due) < _LONGEST_JOB:
            kind, name = "CronJob", match[1]
    return Workload(namespace, _ascii(kind[:MAX_KIND_LENGTH]), _ascii(name[:MAX_NAME_LENGTH]))


def template_of(pod: Object) -> str:
    """Not the template's own hash, which `kubectl rollout restart` changes to no effect."""
    images = [container.get("image") for container in pod["spec"]["containers"]]
    return fingerprint([images, containers_cpu(pod)])[:6]


def _ascii(text: str) -> str:
    return re.sub(r"[^ -~]", "?", text)
