"""Whether a drain meets a rule set's rules as they are written."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oarlock import pause
from oarlock.keys import NAMESPACE, Key, Object
from oarlock.kube import Forbidden
from oarlock.kube.decoding import Unreadable
from oarlock.objects import labels
from oarlock_cli.client.kinds import DISRUPTION_POLICY
from oarlock_cli.client.session import Session
from oarlock_cli.facts.controller_state import Doubt
from oarlock_cli.facts.drains.rule_sets import RuleSet
from oarlock_cli.facts.kept_answers import KeptAnswers

_GUARD_LABEL = "oarlock.dev/transition-guard"
_AKS_LABEL = "kubernetes.azure.com/managedby"


@dataclass(frozen=True)
class Caveat:
    words: str
    evictions: Literal["allowed", "refused", "judged"] = "judged"
    """Whether the guard allows or refuses them all, whatever slots are free."""


async def find_caveats(
    session: Session, answers: KeptAnswers, rule_sets: Sequence[RuleSet], doubt: Doubt | None
) -> dict[Key, Caveat | None]:
    """It costs a request for each namespace."""
    names = list({each.key.namespace for each in rule_sets})
    found = await asyncio.gather(*(_namespace(session, answers, name) for name in names))
    namespaces, system = dict(zip(names, found, strict=True)), session.options.system_namespace
    return {r.key: caveat_of(r, namespaces[r.key.namespace], doubt, system) for r in rule_sets}


async def _namespace(session: Session, answers: KeptAnswers, name: str) -> Object | None:
    key, kube = Key("", NAMESPACE, name), await session.kube()
    try:
        return (await answers.get(key, lambda: kube.get(key))).value
    except (Forbidden, Unreadable):
        return None


def caveat_of(
    rule_set: RuleSet, namespace: Object | None, doubt: Doubt | None, system_namespace: str
) -> Caveat | None:
    """The weightiest. `namespace` is None if it cannot be read."""
    if why := _why_unguarded(rule_set, namespace, doubt, system_namespace):
        return Caveat(f"It holds no drain: {why}.", "allowed")
    if why := _why_refusing(rule_set, namespace, doubt):
        return Caveat(f"No eviction passes it while {why}.", "refused")
    if not rule_set.is_evaluated:
        return Caveat("Its latest spec has not been evaluated yet.")
    if rule_set.enforced.status == "False":
        return Caveat(f"It is not enforced as written: {rule_set.enforced.message}.")
    if namespace is None and rule_set.key.kind != DISRUPTION_POLICY:
        return Caveat(
            f"It holds a drain only if its namespace has the label {_GUARD_LABEL}=enabled. "
            "You may not read the namespace, so that was not checked."
        )
    return None


def _why_unguarded(
    rule_set: RuleSet, namespace: Object | None, doubt: Doubt | None, system_namespace: str
) -> str:
    name, found = rule_set.key.namespace, labels(namespace)
    if name in ("kube-system", system_namespace) or found.get(_AKS_LABEL) == "aks":
        return f"nothing is ever guarded in the namespace {name}"
    is_labelled = (
        found.get(_GUARD_LABEL) == "enabled"
        if namespace
        else rule_set.enforced.reason != "NamespaceNotLabelled"
    )
    if not is_labelled:
        return f"its namespace lacks the label {_GUARD_LABEL}=enabled"
    if doubt and doubt.cause == "absent":
        return "transition-rule is not installed"
    if doubt and doubt.cause == "observing":
        return "transition-rule only observes"
    return rule_set.why_unguarded


def _why_refusing(rule_set: RuleSet, namespace: Object | None, doubt: Doubt | None) -> str:
    if doubt and doubt.cause in ("down", "paused"):
        return f"transition-rule is {doubt.cause}"
    return pause.pause_reason("", None, namespace) or rule_set.why_paused
