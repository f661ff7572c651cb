"""A policy's surges, as its status and `oarlock why` show them."""

from oarlock.keys import Object
from oarlock_transition_rule.model.ledger import Ledger, Surge

_MOST_NAMED = 20


def surges_status(ledger: Ledger) -> list[Object]:
    return [
        {"pod": surge.pod, "deployment": surge.deployment, "returning": surge.returning}
        for surge in sorted(ledger.surges, key=lambda surge: surge.pod)
    ]


def describe_surges(ledger: Ledger) -> list[str]:
    return [_describe(surge) for surge in ledger.surges[:_MOST_NAMED]]


def _describe(surge: Surge) -> str:
    text = f"{surge.pod} is being replaced by Deployment {surge.deployment}"
    if surge.returning:
        text = f"{surge.pod} is being returned to ReplicaSet {surge.origin.replica_set}"
    return f"{text}, but {surge.failure.message}" if surge.failure else text
