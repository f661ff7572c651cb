"""Objects that own one another, Events about them, and a caller that may list some kinds."""

from oarlock.rpc.access import Caller
from tests.support.observer.builders import at, event, pod
from tests.support.observer.workloads import workload


def owned_by(kind, name, uid="", version="apps/v1", **meta):
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": uid or f"uid-{name}"}
    return {"ownerReferences": [owner | {"controller": True}], **meta}


def replica_set(name, *owner, **options):
    return workload("ReplicaSet", name, owned_by(*owner, **options))


def pod_of(name, *owner, node="node-1", **options):
    return pod(name=name, node=node, meta=owned_by(*owner, **options))


def event_about(kind, name, version="apps/v1", uid=None, second=10, **fields):
    uid = f"uid-{name}" if uid is None else uid
    about = {"apiVersion": version, "kind": kind, "name": name, "uid": uid}
    return event(
        f"{name}.{version}.{uid}.{second}", about=about, lastTimestamp=at(second), **fields
    )


def node_event(name, second, **fields):
    about = {"kind": "Node", "name": name, "uid": name}
    identity = {"namespace": "default", "involvedObject": about}
    return event(f"{name}.{second}", **identity, lastTimestamp=at(second), **fields)


def add_web(history):
    history.add(workload())
    history.add(replica_set("web-a", "Deployment", "web"))
    history.add(pod_of("web-a-1", "ReplicaSet", "web-a"))


class Reader(Caller):
    def __init__(self, *kinds):
        self._kinds = kinds

    async def may_read(self, kind, namespace):
        return kind.name in self._kinds and (namespace == "shop" or "Node" in self._kinds)

    may_know = may_read
