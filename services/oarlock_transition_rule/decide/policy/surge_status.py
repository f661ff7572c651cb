"""A policy's surges, as its status and `oarlock why` show them."""

from collections.abc import Sequence

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition
from oarlock_transition_rule.model.ledger import Ledger, Surge
from oarlock_transition_rule.model.pods import created_at, name_of, uid_of
from oarlock_transition_rule.model.policy.surge_view import SurgeView

_MOST_NAMED = 20
_LONGEST_CAUSE = 500


def surges_status(ledger: Ledger) -> list[Object]:
    return [
        {"pod": surge.pod, "deployment": surge.deployment, "returning": surge.returning}
        for surge in sorted(ledger.surges, key=lambda surge: surge.pod)
    ]


def describe_surges(ledger: Ledger, view: SurgeView, awaited: Sequence[Object]) -> list[str]:
    """`awaited` is `Plan.awaited`, read again with each pod's whole status."""
    return [_describe(surge, view, awaited) for surge in ledger.surges[:_MOST_NAMED]]


def _describe(surge: Surge, view: SurgeView, awaited: Sequence[Object]) -> str:
    text = f"{surge.pod} is being replaced by Deployment {surge.deployment}"
    if surge.returning:
        text = f"{surge.pod} is being returned to ReplicaSet {surge.origin.replica_set}"
    elif not surge.failure and (deployment := view.deployments.get(surge.uid)):
        others = set(map(uid_of, deployment.pods)) - {surge.uid}
        if starting := [pod for pod in awaited if uid_of(pod) in others]:
            newest = max(starting, key=created_at)
            text += f", whose pod {name_of(newest)} {one_line(_cause(newest), _LONGEST_CAUSE)}"
    return f"{text}, but {surge.failure.message}" if surge.failure else text


def _cause(pod: Object) -> str:
    """Why it is not available."""
    scheduled = condition(pod, "PodScheduled") or {}
    if scheduled.get("status") == "False":
        return f"cannot be scheduled: {scheduled.get('message', '')}".removesuffix(": ")
    for group in ("initContainerStatuses", "containerStatuses"):
        for status in dig(pod, "status", group, default=()):
            if reason := dig(status, "state", "waiting", "reason"):
                return f"waits for its container {status['name']}: {reason}"
    return f"is {dig(pod, 'status', 'phase', default='Pending')}, and not available yet"
