"""How many more pods a pod's controller is about to create."""

from oarlock.fields import dig
from oarlock.keys import Key, Kind, Object, is_name
from oarlock.objects import controller_of

_COUNTED_KINDS = {
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("v1", "ReplicationController"),
}


def counted_owner(pod: Object, namespace: str) -> Key | None:
    """The pod's controller, if it is of a kind that `missing_pods` can read."""
    owner = controller_of(pod) or {}
    kind = (owner.get("apiVersion"), owner.get("kind"))
    if kind in _COUNTED_KINDS and is_name(owner.get("name", "")):
        return Key(namespace, Kind.of(owner), owner["name"])
    return None


def missing_pods(owner: Object) -> int:
    """The pods that it lacks. Its status lags a burst of creations, so this errs high."""
    spec, status = owner["spec"], dig(owner, "status", default={})
    if owner["kind"] == "DaemonSet":
        wanted = status.get("desiredNumberScheduled", 0)
        present = status.get("currentNumberScheduled", 0)
    elif owner["kind"] == "Job":
        wanted, present = spec.get("parallelism", 1), status.get("active", 0)
        if (completions := spec.get("completions")) is not None:
            wanted = min(wanted, completions - status.get("succeeded", 0))
    else:
        wanted, present = spec.get("replicas", 1), status.get("replicas", 0)
    return max(0, int(wanted - present))
