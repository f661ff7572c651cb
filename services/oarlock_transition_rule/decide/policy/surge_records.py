"""Keeps the ledger's surges in step with the pods."""

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock.util.backoff import doubled
from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.ledger import Failure, Ledger, Surge, space_for_ledger
from oarlock_transition_rule.model.pods import name_of, uid_of
from oarlock_transition_rule.model.policy.surge_marks import (
    is_back,
    mark_of,
    owning_deployment,
    released_by,
)

_RECORD_BYTES = 330
"""Without its names and the message of a failure."""
_LONGEST_FAILURE = 400
_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 60


def sync_surges(ledger: Ledger, snapshot: Snapshot, now: float) -> list[Request]:
    """Drop the records that are done with, and make one for each released pod that has none.

    Returns the stays of those pods.
    """
    policy, pods = snapshot.rule_set.name, snapshot.surges.pods
    ledger.surges = [s for s in ledger.surges if is_open(s, pods.get(s.uid), policy)]
    recorded = {surge.uid for surge in ledger.surges}
    if not (unrecorded := [pod for pod in pods.values() if uid_of(pod) not in recorded]):
        return []
    # However many pods are marked by hand, and with whatever names, the ledger must still fit.
    free = space_for_ledger(snapshot.rule_set.obj) // 2 - json_size(ledger)
    free -= sum(map(most_record_bytes, ledger.surges))
    stays = []
    for pod in sorted(unrecorded, key=name_of):
        if (surge := recovered(pod, policy, now)) and (size := most_record_bytes(surge)) <= free:
            free -= size
            ledger.surges.append(surge)
            stays.append(Request.from_guard(surge.uid, now))
    return stays


def recovered(pod: Object, policy: str, now: float) -> Surge | None:
    """A record from the annotation of a pod that this policy released."""
    mark, deployment = mark_of(pod), owning_deployment(pod)
    if not (mark and deployment) or released_by(pod) != policy or is_terminating(pod):
        return None
    return Surge(uid_of(pod), deployment.name, mark.needs, name_of(pod), mark.origin, int(now))


def most_record_bytes(surge: Surge) -> int:
    """What it can grow to."""
    return _RECORD_BYTES + _LONGEST_FAILURE + json_size([surge.pod, surge.deployment, surge.origin])


def most_new_record_bytes(pod: str) -> int:
    """For a pod that has none yet. The names of its ReplicaSet and its Deployment are shorter."""
    return _RECORD_BYTES + _LONGEST_FAILURE + 3 * len(pod)


def cannot_surge(cause: str) -> str:
    return f"cannot surge: {cause}"


def next_failure(before: Failure | None, message: str, now: float) -> Failure:
    count = before.count if before else 0
    delay = doubled(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS, count)
    return Failure(one_line(message, _LONGEST_FAILURE), count + 1, int(now + delay))


def is_open(surge: Surge, pod: Object | None, policy: str) -> bool:
    """Of two policies that record one pod at once, the one whose patch lands keeps it."""
    if not pod or is_terminating(pod) or released_by(pod) not in ("", policy):
        return False
    return not (surge.returning and is_back(pod))
