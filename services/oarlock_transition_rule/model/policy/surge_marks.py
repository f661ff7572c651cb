"""Releasing a pod from its ReplicaSet and returning it: the two patches, and what they leave."""

from typing import Annotated

import msgspec

from oarlock.keys import DEPLOYMENT, Object
from oarlock.objects import annotations, labels
from oarlock_transition_rule.model.ledger import Origin, Surge, Workload
from oarlock_transition_rule.model.names import HASH_LABEL, REPLICA_SET, SURGE_KEY
from oarlock_transition_rule.model.workloads import is_watched, owner_of

LONGEST_POLICY_NAME = 63
"""It becomes a label's value."""


class Mark(msgspec.Struct, frozen=True, rename="camel"):
    """A released pod's annotation. Whoever may patch the pod can have written it."""

    hash: Annotated[str, msgspec.Meta(pattern=r"(?a)^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?\Z")]
    replica_set: Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9.-]{0,252}\Z")]
    uid: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9-]{1,64}\Z")]
    """Of the ReplicaSet."""
    needs: Annotated[int, msgspec.Meta(ge=1, lt=1 << 31)]

    @property
    def origin(self) -> Origin:
        return Origin(self.hash, self.replica_set, self.uid)


def owning_deployment(obj: Object) -> Workload | None:
    """The object's own controller, if that is a Deployment."""
    owner = owner_of(obj)
    return owner if owner and owner.kind == DEPLOYMENT.name and is_watched(owner) else None


def released_by(pod: Object) -> str:
    """The policy's name. Empty if the pod is not released, which takes more than the label."""
    policy = labels(pod).get(SURGE_KEY, "")
    return policy if policy and owning_deployment(pod) else ""


def mark_of(pod: Object) -> Mark | None:
    """None if the annotation is missing or malformed."""
    try:
        return msgspec.json.decode(annotations(pod).get(SURGE_KEY, ""), type=Mark)
    except (msgspec.DecodeError, RecursionError):
        return None


def origin_of(pod: Object) -> Origin | None:
    """Of a pod that is still in its ReplicaSet."""
    owner, hash_ = owner_of(pod), labels(pod).get(HASH_LABEL)
    if owner and hash_ and owner.kind == REPLICA_SET.name and is_watched(owner):
        return Origin(hash_, owner.name, owner.uid)
    return None


def is_back(pod: Object) -> bool:
    return SURGE_KEY not in labels(pod) and not owning_deployment(pod)


def release_patch(pod: Object, policy: str, surge: Surge, deployment: Workload) -> Object:
    """Its ReplicaSet then starts another. A controller stays, or `kubectl drain` would refuse."""
    origin = surge.origin
    mark = Mark(origin.hash, origin.replica_set, origin.uid, surge.needs)
    return {
        "metadata": {
            "labels": {HASH_LABEL: None, SURGE_KEY: policy},
            "annotations": {SURGE_KEY: msgspec.json.encode(mark).decode()},
            "ownerReferences": _with_controller(
                pod, {"kind": DEPLOYMENT.name, "name": deployment.name, "uid": deployment.uid}
            ),
        }
    }


def return_patch(pod: Object, origin: Origin, *, block_deletion: bool = True) -> Object:
    """A pod that has since been given to some other controller stays with that."""
    metadata: Object = {"labels": {SURGE_KEY: None}, "annotations": {SURGE_KEY: None}}
    if owning_deployment(pod) or not owner_of(pod):
        owner: Object = {"kind": REPLICA_SET.name, "name": origin.replica_set, "uid": origin.uid}
        if block_deletion:
            owner["blockOwnerDeletion"] = True
        metadata["labels"][HASH_LABEL] = origin.hash
        metadata["ownerReferences"] = _with_controller(pod, owner)
    return {"metadata": metadata}


def _with_controller(pod: Object, owner: Object) -> list[Object]:
    references = pod["metadata"].get("ownerReferences") or ()
    others = [reference for reference in references if not reference.get("controller")]
    return [{"apiVersion": "apps/v1", **owner, "controller": True}, *others]
