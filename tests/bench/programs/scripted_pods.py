"""The pods of a scripted API server. Each is made from a template when it is asked for."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from oarlock.keys import Object
from oarlock.objects import merge
from tests.bench.objects import IMAGE, large_pod

PODS_PER_APP = 10
_APPS_PER_NAMESPACE = 30
_STRIDE = 7919
"""A prime, so that changes visit every app before any comes round again."""
_NUMBER = 87654321
"""Stands for a pod's number in the template."""
_TIME = "2026-01-01T00:00:00Z"


class Change(NamedTuple):
    """One pod gets the label `stamp`, whose value is the resourceVersion of that change."""

    version: int
    pod: int
    due: float
    """By `time.monotonic()`, which all processes share."""

    @property
    def app(self) -> int:
        return self.pod // PODS_PER_APP


class Pods:
    def __init__(self, count: int) -> None:
        self.count = count
        self.changes: list[Change] = []
        self.versions: dict[int, int] = {}
        """Of the pods that have changed. Any other pod's is its number plus one."""
        self._template = msgspec.json.encode(_served(large_pod("@namespace", _NUMBER)))

    @property
    def version(self) -> int:
        return self.count + len(self.changes)

    def change(self, due: float) -> None:
        lap, place = divmod(len(self.changes), apps := self.count // PODS_PER_APP)
        pod = place * _STRIDE % apps * PODS_PER_APP + lap % PODS_PER_APP
        self.changes.append(Change(self.version + 1, pod, due))
        self.versions[pod] = self.version

    def changes_after(self, version: int) -> list[Change]:
        return self.changes[version - self.count :]

    def items(self, numbers: range, versions: Mapping[int, int]) -> bytes:
        """As in a list, where they name no kind."""
        return b",".join(self._encode(pod, versions.get(pod, pod + 1)) for pod in numbers)

    def event(self, change: Change) -> bytes:
        fields = self._encode(change.pod, change.version)[1:]
        return b'{"type":"MODIFIED","object":{"kind":"Pod","apiVersion":"v1",%b}\n' % fields

    def _encode(self, pod: int, version: int) -> bytes:
        app = pod // PODS_PER_APP
        return (
            self._template.replace(b"%d" % _NUMBER, b"%08d" % pod)
            .replace(b"app-%d" % (_NUMBER // PODS_PER_APP), app_name(app).encode())
            .replace(b"@namespace", namespace_of(app).encode(), 1)
            .replace(b"@version", b"%d" % version, 2)
        )


def app_name(app: int) -> str:
    return f"app-{app:07}"


def namespace_of(app: int) -> str:
    return f"team-{app // _APPS_PER_NAMESPACE:05}"


def _served(pod: Object) -> Object:
    """With what an API server and a kubelet add, which makes it 5 kB."""
    del pod["apiVersion"], pod["kind"]
    container = pod["spec"]["containers"][0]
    container |= {"terminationMessagePolicy": "File", "imagePullPolicy": "IfNotPresent"}
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": pod["metadata"]["labels"]["app"],
    }
    metadata = {
        "uid": f"{_NUMBER}-6f1c-4c1e-9d3a-5b7e2f0a8c41",
        "resourceVersion": "@version",
        "creationTimestamp": _TIME,
        "labels": {"stamp": "@version"},
        "ownerReferences": [owner | {"uid": "0" * 36, "controller": True}],
        "managedFields": [_managed(pod)],
    }
    tolerations = [
        {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute"}
        for taint in ("not-ready", "unreachable")
    ]
    spec = {
        "nodeName": "node-1",
        "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst",
        "serviceAccountName": "default",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
        "tolerations": tolerations,
    }
    conditions = [
        {"type": type_, "status": "True", "lastTransitionTime": _TIME}
        for type_ in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    ]
    running = {"name": "web", "state": {"running": {"startedAt": _TIME}}, "ready": True}
    identity = {"image": IMAGE, "containerID": f"containerd://{str(_NUMBER) * 8}"}
    status = {
        "phase": "Running",
        "conditions": conditions,
        "startTime": _TIME,
        "hostIP": "10.0.0.1",
        "podIP": "10.244.0.1",
        "containerStatuses": [running | identity | {"restartCount": 0}],
        "qosClass": "Burstable",
    }
    return merge(pod, {"metadata": metadata, "spec": spec, "status": status})


def _managed(pod: Object) -> Object:
    def fields(value: object) -> Object:
        if isinstance(value, dict):
            return {".": {}, **{f"f:{name}": fields(each) for name, each in value.items()}}
        if isinstance(value, list):
            return {f'k:{{"name":"{each["name"]}"}}': fields(each) for each in value}
        return {}

    entry = {"manager": "bench", "operation": "Update", "apiVersion": "v1", "time": _TIME}
    return entry | {"fieldsType": "FieldsV1", "fieldsV1": fields(pod)}
