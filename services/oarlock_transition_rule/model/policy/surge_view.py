"""The pods and Deployments that a policy's surges concern."""

import collections
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock_transition_rule.model.ledger import Surge, Workload
from oarlock_transition_rule.model.pods import is_leaving, uid_of
from oarlock_transition_rule.model.policy.surge_marks import owning_deployment
from oarlock_transition_rule.model.workloads import owner_of, scale_of


class Move(NamedTuple):
    """A patch that is due."""

    pod: Object
    surge: Surge
    deployment: Workload | None
    """The pod's new owner if it is to be released, and None if it is to be returned."""


@dataclass(frozen=True)
class Deployment:
    workload: Workload
    replicas: int
    min_ready_seconds: int
    recreates: bool
    pods: list[Object] = field(default_factory=list)
    """Selected or not, released ones included."""


@dataclass(frozen=True)
class SurgeView:
    pods: Mapping[str, Object] = field(default_factory=dict)
    """By UID, those that have a record or the policy's label, selected or not."""
    deployments: Mapping[str, Deployment] = field(default_factory=dict)
    """By the UID of each of their pods. Those that are being deleted are left out."""
    shrinking: Set[str] = frozenset()
    """The UIDs of their ReplicaSets that have more pods than they want."""

    @classmethod
    def of(
        cls,
        surged: Iterable[Object],
        pods: Iterable[Object],
        replica_sets: Sequence[Object],
        deployments: Iterable[Object],
    ) -> Self:
        """`pods` has all those of the Deployments, each once, and may have others."""
        by_owner = {uid_of(obj): _parse(obj) for obj in deployments if not is_terminating(obj)}
        for replica_set in replica_sets:
            if (above := owning_deployment(replica_set)) and above.uid in by_owner:
                by_owner[uid_of(replica_set)] = by_owner[above.uid]
        by_pod = {}
        living: collections.Counter[str] = collections.Counter()
        for pod in pods:
            if (owner := owner_of(pod)) and (deployment := by_owner.get(owner.uid)):
                deployment.pods.append(pod)
                by_pod[uid_of(pod)] = deployment
                living[owner.uid] += not is_leaving(pod)
        shrinking = {
            uid_of(rs) for rs in replica_sets if living[uid_of(rs)] > scale_of(rs).replicas
        }
        return cls({uid_of(pod): pod for pod in surged}, by_pod, shrinking)


def _parse(obj: Object) -> Deployment:
    return Deployment(
        Workload(obj["kind"], obj["metadata"]["name"], uid_of(obj)),
        scale_of(obj).replicas,
        dig(obj, "spec", "minReadySeconds", default=0),
        dig(obj, "spec", "strategy", "type") == "Recreate",
    )
