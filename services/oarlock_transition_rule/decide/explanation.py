"""A plan in words, for a reconcile's summary, a refusal and `oarlock why`."""

import collections
from collections.abc import Mapping, Sequence

from oarlock.errors import Lines
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_transition_rule.decide.budget import BudgetFigures, Names
from oarlock_transition_rule.decide.plan import Evaluation, Plan, Snapshot
from oarlock_transition_rule.decide.policy.enforcement import enforcement_of
from oarlock_transition_rule.decide.policy.gates import Gates
from oarlock_transition_rule.decide.policy.surge_status import describe_surges
from oarlock_transition_rule.decide.policy.zone_turn import describe_turn
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.pods import is_leaving, uid_of
from oarlock_transition_rule.model.workloads import is_read_by_scale

_MOST_NAMED = 20
"""Of the pods, of the workloads, of the windows and freezes, and of the disabled rules."""


def summary_of(snapshot: Snapshot, plan: Plan) -> str:
    passed = sum(staged.passed for staged in plan.staged_pods)
    held = len(plan.staged_pods) - passed
    return f"{len(snapshot.pods)} selected, {passed} passed, {held} held"


def explanation_of(
    evaluation: Evaluation, observing_reason: str = "", awaited: Sequence[Object] = ()
) -> str:
    snapshot, plan, now = evaluation.snapshot, evaluation.plan, evaluation.now
    gates = Gates(snapshot.rule_set, snapshot.disruption_approvals)
    schedules = [f"{rule.name}: {gates.describe(rule, now)}" for rule in gates.schedules]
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
    is_policy = snapshot.rule_set.is_policy
    holders_first = sorted(plan.staged_pods, key=lambda staged: not staged.entry.slot_since)
    parts = (
        _enforcement(snapshot, observing_reason) if is_policy else snapshot.rule_set.fault,
        summary_of(snapshot, plan),
        _disabled(snapshot) if is_policy else "",
        *schedules[:_MOST_NAMED],
        *budgets,
        describe_turn(snapshot, plan),
        *describe_surges(plan.ledger, snapshot.surges, awaited),
        *workloads[:_MOST_NAMED],
        *_scales(snapshot),
        *map(_describe, holders_first[:_MOST_NAMED]),
    )
    said = filter(None, parts)
    return Lines(said) if is_policy else "; ".join(said)


def _enforcement(snapshot: Snapshot, observing_reason: str) -> str:
    if observing_reason:
        return "not enforced: the service only observes"
    enforcement = enforcement_of(snapshot)
    return f"{'enforced' if enforcement.holds else 'not enforced'}: {enforcement.message}"


def _disabled(snapshot: Snapshot) -> str:
    """A rule that was switched off for one upgrade is easily forgotten."""
    rules = dig(snapshot.rule_set.obj, "spec", "rules", default=())
    names = [rule.get("name", "") for rule in rules if rule.get("disabled")]
    return f"disabled: {', '.join(names[:_MOST_NAMED])}" if names else ""


def _scales(snapshot: Snapshot) -> list[str]:
    """What custom workloads say they want. Some report a wrong number, which skews the budget."""
    owners = snapshot.owners
    present = collections.Counter(
        owners.of_pod.get(uid_of(pod))
        for pod in (*snapshot.pods, *owners.siblings)
        if not is_leaving(pod)
    )
    wanted = {w: pods for w, pods in owners.desired.items() if is_read_by_scale(w)}
    doubtful_first = sorted(wanted, key=lambda w: (wanted[w] == present[w], w))
    lines = [
        f"the scale of the {w.kind} {w.name} asks for {wanted[w]}, and it has {present[w]}"
        for w in doubtful_first[:_MOST_NAMED]
    ]
    if any(wanted[workload] != present[workload] for workload in wanted):
        lines.append("if a scale is wrong, use a whole number in minAvailableValue")
    return lines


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
    rule = f" by {staged.held_by}" if staged.held_by else ""
    verdict = "has passed" if staged.passed else f"is held{rule}: {staged.reason}"
    return f"{staged.name} in {staged.entry.stage} {verdict}"
