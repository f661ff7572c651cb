"""The workloads that own pods, and how many pods each wants."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import DEPLOYMENT, Kind, Object
from oarlock.objects import controller_of, is_terminating
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.model.ledger import Workload
from oarlock_transition_rule.model.names import (
    COLLA_SET,
    DAEMON_SET,
    JOB,
    REPLICA_SET,
    STATEFUL_SET,
)

WATCHED_KINDS = {kind.name: kind for kind in (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, COLLA_SET)}
"""These are read from the gateway's cache. Workloads of any other kind are read live."""

JOB_FIELDS = (
    "spec.parallelism",
    "spec.completions",
    "spec.suspend",
    "status.succeeded",
    "status.conditions",
)
"""What `scale_of` needs to tell how many pods a Job wants."""
_JOB_ENDS = ("Complete", "SuccessCriteriaMet", "Failed", "FailureTarget")


@dataclass(frozen=True)
class Owners:
    """The workloads that exist behind a rule set's pods, and those its ledger remembers."""

    desired: Mapping[Workload, int] = field(default_factory=dict)
    """How many pods each wants, if it says."""
    of_pod: Mapping[str, Workload] = field(default_factory=dict)
    """By pod UID, the owners that are in `desired`."""
    siblings: Sequence[Object] = ()
    """Their pods that the rule set does not select."""
    unsized: Mapping[str, Workload] = field(default_factory=dict)
    """By pod UID, the owners that do not say how many pods they want."""
    recreating: Set[str] = frozenset()
    """The UIDs of the pods that a Recreate rollout must remove before it starts any."""
    unwatched: bool = False
    """Some can change without waking the key."""
    versions: Mapping[Workload, str] = field(default_factory=dict)
    """The resourceVersion of each that is of a watched kind."""
    error: str = ""
    """Why they could not be read."""

    def of(self, uid: str) -> Workload | None:
        return self.of_pod.get(uid) or self.unsized.get(uid)


@dataclass(frozen=True)
class Scale:
    replicas: int
    selector: Selector
    """All the workload's pods match it, and maybe others."""


def owner_of(obj: Object) -> Workload | None:
    """The object's controller."""
    owner = controller_of(obj)
    if not owner:
        return None
    watched = WATCHED_KINDS.get(owner["kind"]) == Kind.of(owner)
    api_version = "" if watched else owner["apiVersion"]
    return Workload(owner["kind"], owner["name"], owner["uid"], api_version)


def is_watched(workload: Workload) -> bool:
    return not workload.api_version


def is_read_by_scale(workload: Workload) -> bool:
    return not is_watched(workload) and kind_of(workload) not in (DAEMON_SET, JOB)


def kind_of(workload: Workload) -> Kind:
    """Of one that is not watched."""
    return Kind.of({"apiVersion": workload.api_version, "kind": workload.kind})


def scale_of(obj: Object) -> Scale:
    """From the workload itself, not from its scale subresource."""
    replicas = 0 if is_terminating(obj) else _replicas(obj)
    try:
        return Scale(replicas, Selector.from_spec(dig(obj, "spec", "selector")))
    except InvalidInput:
        return Scale(replicas, EVERYTHING)


def _replicas(obj: Object) -> int:
    if obj["kind"] == "DaemonSet":
        return int(dig(obj, "status", "desiredNumberScheduled", default=0))
    if obj["kind"] == "Job":
        return _job_replicas(obj)
    return int(dig(obj, "spec", "replicas", default=1))


def _job_replicas(job: Object) -> int:
    conditions = dig(job, "status", "conditions", default=())
    ended = any(c.get("type") in _JOB_ENDS and c.get("status") == "True" for c in conditions)
    if ended or dig(job, "spec", "suspend"):
        return 0
    parallelism = int(dig(job, "spec", "parallelism", default=1))
    succeeded = int(dig(job, "status", "succeeded", default=0))
    completions = dig(job, "spec", "completions")
    if completions is None:  # such a Job starts no pod after its first success
        return 0 if succeeded else parallelism
    return max(0, min(parallelism, int(completions) - succeeded))
