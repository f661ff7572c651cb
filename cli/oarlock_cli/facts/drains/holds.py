"""Everything that can hold a drain, read together."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock_cli.client import kinds
from oarlock_cli.client.session import Session
from oarlock_cli.facts.controller_state import Doubt, doubt_about
from oarlock_cli.facts.drains.nodes import Node
from oarlock_cli.facts.drains.rule_sets import RuleSet
from oarlock_cli.facts.drains.slots import PodBudget
from oarlock_cli.facts.drains.waits import Places, Wait, locate, waits_in
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.listing import Listing, list_kind
from oarlock_cli.facts.objects.transitions import CONTROLLER


@dataclass(frozen=True)
class Holds:
    rule_set_lists: Sequence[Listing[RuleSet]]
    pod_budgets: Listing[PodBudget]
    nodes: Listing[Node]
    rule_sets: Sequence[RuleSet]
    """Without those that are being deleted, which hold nothing."""
    waits: Sequence[Wait]
    places: Places
    doubt: Doubt | None

    @property
    def budget_lists(self) -> list[Listing[Any]]:
        return [*self.rule_set_lists, self.pod_budgets]

    @property
    def held_by_node(self) -> Mapping[str, int]:
        return Counter(self.places.nodes.values())

    @property
    def budgets(self) -> list[RuleSet | PodBudget]:
        """Rule sets at work come first, then budgets with no room, then the rest."""
        return sorted([*self.rule_sets, *self.pod_budgets.items], key=_rank)


async def find_holds(session: Session, answers: KeptAnswers, namespace: str) -> Holds:
    policies, transition_rules, pod_budgets, nodes, doubt = await asyncio.gather(
        list_kind(session, answers, kinds.DISRUPTION_POLICY, RuleSet.of, namespace),
        list_kind(session, answers, kinds.POD_TRANSITION_RULE, RuleSet.of, namespace),
        list_kind(session, answers, kinds.POD_DISRUPTION_BUDGET, PodBudget.of, namespace),
        list_kind(session, answers, kinds.NODE, Node.of),
        doubt_about(session, CONTROLLER),
    )
    rule_sets = [r for r in (*policies.items, *transition_rules.items) if not r.is_terminating]
    waits = waits_in(rule_sets)
    places = await locate(session, answers, waits)
    return Holds([policies, transition_rules], pod_budgets, nodes, rule_sets, waits, places, doubt)


def _rank(budget: RuleSet | PodBudget) -> tuple[object, ...]:
    if isinstance(budget, RuleSet):
        urgency = 0 if budget.verdicts or budget.surges else 2
    else:
        urgency = 1 if budget.allows_none and budget.slots.pods else 3
    return urgency, budget.key.namespace, budget.key.name, budget.key.kind
