"""A plan in words, for a reconcile's summary, a refusal and `oarlock why`."""

from collections.abc import Mapping

from oarlock_transition_rule.decide.budget import BudgetFigures, Names
from oarlock_transition_rule.decide.plan import Plan, Snapshot
from oarlock_transition_rule.decide.staging import StagedPod

_MOST_NAMED = 20
"""Of the pods, and of the workloads."""


def summary_of(snapshot: Snapshot, plan: Plan) -> str:
    passed = sum(staged.passed for staged in plan.staged_pods)
    held = len(plan.staged_pods) - passed
    return f"{len(snapshot.pods)} selected, {passed} passed, {held} held"


def explanation_of(snapshot: Snapshot, plan: Plan) -> str:
    budgets = [
        f"{name}: {len(budget.holders)} granted, {budget.down} down and {budget.missing} missing "
        f"of {budget.base}"
        for name, budget in plan.budgets.items()
    ]
    workloads = [
        f"the {workload.kind} {workload.name} lacks {count} of its pods"
        for workload, count in sorted(plan.missing.items())
        if count
    ]
    holders_first = sorted(plan.staged_pods, key=lambda staged: not staged.entry.slot_since)
    parts = (
        snapshot.rule_set.fault,
        summary_of(snapshot, plan),
        *budgets,
        *workloads[:_MOST_NAMED],
        *map(_describe, holders_first[:_MOST_NAMED]),
    )
    return "; ".join(filter(None, parts))


def refusal_of(staged: StagedPod, figures: Mapping[str, BudgetFigures]) -> str:
    """Its reason and, if it waits for a slot, who has them.

    The status has the reason alone: the names change often, and each change would be a write.
    """
    budget = figures.get(staged.held_by or "")
    names = _slot_users(budget) if budget and staged.brief and not staged.pending else ""
    return f"{staged.reason}: {names}" if names else staged.reason


def _slot_users(budget: BudgetFigures) -> str:
    holders, down, short_workloads, terminating = budget.users
    parts = []
    if holders.total:
        parts.append(f"{holders} {'holds a slot' if holders.total == 1 else 'hold slots'}")
    if down.total:
        parts.append(f"{_are(down)} not available")
    if budget.missing:
        pods = "1 pod is" if budget.missing == 1 else f"{budget.missing} pods are"
        leaving = f" ({_are(terminating)} terminating)" if terminating.total else ""
        parts.append(f"{pods} missing from {short_workloads}{leaving}")
    return "; ".join(parts)


def _are(names: Names) -> str:
    return f"{names} {'is' if names.total == 1 else 'are'}"


def _describe(staged: StagedPod) -> str:
    verdict = "has passed" if staged.passed else f"is held by {staged.held_by}: {staged.reason}"
    return f"{staged.name} in {staged.entry.stage} {verdict}"
