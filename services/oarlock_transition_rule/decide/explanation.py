"""A plan in words, for a reconcile's summary and for `oarlock why`."""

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


def _describe(staged: StagedPod) -> str:
    verdict = "has passed" if staged.passed else f"is held by {staged.held_by}: {staged.reason}"
    return f"{staged.name} in {staged.entry.stage} {verdict}"
