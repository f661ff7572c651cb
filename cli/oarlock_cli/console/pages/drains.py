"""The Drains page: approvals, waiting pods, nodes and budgets."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from oarlock import times
from oarlock_cli.client import hints
from oarlock_cli.console.pages.bars import segments
from oarlock_cli.console.pages.paging import page_of
from oarlock_cli.console.problems import Problem
from oarlock_cli.console.visit import View, Visit
from oarlock_cli.facts.drains.guard import find_caveats
from oarlock_cli.facts.drains.holds import Holds, find_holds
from oarlock_cli.facts.drains.nodes import (
    ZONE_LABEL,
    Node,
    Remainder,
    Zone,
    in_order,
    remainder_on,
    zones_of,
)
from oarlock_cli.facts.drains.rule_sets import RuleSet
from oarlock_cli.facts.drains.slots import PodBudget, RuleBudget, count_slots
from oarlock_cli.facts.drains.waits import MOST_LOCATED, Wait, plain_reason
from oarlock_cli.facts.kept_answers import KeptAnswers

NO_ZONE = "(none)"
"""Chooses the nodes that have no zone. No label can have this value."""

_ROWS = 10
_MOST_ZONES = 12


@dataclass(frozen=True)
class BudgetCard:
    """It has either a rule set with its budgets, or a PodDisruptionBudget."""

    rule_set: RuleSet | None = None
    budgets: Sequence[RuleBudget] = ()
    pod_budget: PodBudget | None = None


async def show(visit: Visit) -> View:
    answers = visit.store.get(KeptAnswers)
    holds = await find_holds(visit.session, answers, visit.namespace)
    waits = _on_node(holds, visit.text("node"))
    pending = [(wait, pod) for wait in waits if wait.needs_approval for pod in wait.pods]
    approvals = page_of(visit, pending, _ROWS, "approvals")
    others = page_of(visit, [wait for wait in waits if not wait.needs_approval], _ROWS, "waits")
    held = holds.held_by_node
    zones = zones_of(holds.nodes.items, held, holds.rule_sets)
    nodes = page_of(visit, in_order(_chosen_nodes(visit, holds), held), _ROWS, "nodes")
    budgets = page_of(visit, holds.budgets, _ROWS, "budgets")
    in_view = {each.key for each in budgets.items} | {wait.rule_set for wait in others.items}
    in_view |= {wait.rule_set for wait, _ in approvals.items}
    rule_sets = [each for each in holds.rule_sets if each.key in in_view]
    caveats, remainders, cards = await asyncio.gather(
        find_caveats(visit.session, answers, rule_sets, holds.doubt),
        _remainders(visit, holds, nodes.items),
        asyncio.gather(*(_card(visit, each) for each in budgets.items)),
    )
    scope = hints.namespace_flag(visit.namespace) or ["-A"]
    values = {
        "holds": holds,
        "totals": _totals(holds),
        "approvals": approvals,
        "waits": others,
        "caveats": caveats,
        "zones": shown_zones(zones),
        "zone_count": len(zones),
        "nodes": nodes,
        "held": held,
        "remainders": remainders,
        "budgets": budgets,
        "cards": cards,
        "command": hints.oarlock(visit.session.options, "approve", *scope),
        "now": times.now(),
        "segments": segments,
        "plain_reason": plain_reason,
        "MOST_LOCATED": MOST_LOCATED,
        "NO_ZONE": NO_ZONE,
        "ZONE_LABEL": ZONE_LABEL,
    }
    return View("drains/page.html", "Drains", values)


def shown_zones(zones: Sequence[Zone]) -> list[Zone]:
    """If there are too many, quiet ones are left out. The others keep their order."""
    kept = sorted(zones, key=lambda zone: zone.is_quiet)[:_MOST_ZONES]
    return [zone for zone in zones if zone in kept]


def _totals(holds: Holds) -> dict[str, int]:
    """A pod that several rule sets hold counts once."""
    return {
        "approvals": len({p.key for w in holds.waits if w.needs_approval for p in w.pods}),
        "waiting": len({p.key for w in holds.waits if not w.needs_approval for p in w.pods}),
        "cordoned": sum(node.is_cordoned for node in holds.nodes.items),
        "not_ready": sum(not node.is_ready for node in holds.nodes.items),
    }


def _on_node(holds: Holds, node: str) -> Sequence[Wait]:
    if not node:
        return holds.waits
    narrowed = (
        replace(wait, pods=[pod for pod in wait.pods if holds.places.nodes.get(pod.key) == node])
        for wait in holds.waits
    )
    return [wait for wait in narrowed if wait.pods]


def _chosen_nodes(visit: Visit, holds: Holds) -> list[Node]:
    text, zone = visit.text("q").strip().lower(), visit.text("zone")
    return [n for n in holds.nodes.items if text in n.name and zone in ("", n.zone or NO_ZONE)]


async def _remainders(
    visit: Visit, holds: Holds, nodes: Sequence[Node]
) -> Mapping[str, Remainder | Problem]:
    """Only of the cordoned nodes in view, since each costs a request."""
    answers, budgets = visit.store.get(KeptAnswers), holds.pod_budgets.items
    names = [node.name for node in nodes if node.is_cordoned]
    reads = (remainder_on(visit.session, answers, n, visit.namespace, budgets) for n in names)
    return dict(zip(names, await asyncio.gather(*map(visit.attempt, reads)), strict=True))


async def _card(visit: Visit, budget: RuleSet | PodBudget) -> BudgetCard:
    if isinstance(budget, PodBudget):
        return BudgetCard(pod_budget=budget)
    return BudgetCard(
        budget, await count_slots(visit.session, visit.store.get(KeptAnswers), budget)
    )
