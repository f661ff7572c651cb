"""A plan as Kuperator's status and detail annotations show it."""

import collections
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec

from oarlock.keys import Object
from oarlock.times import format_time
from oarlock_transition_rule.evaluation import Plan, Snapshot
from oarlock_transition_rule.ledger import Task
from oarlock_transition_rule.stays import Stay


def status_of(
    seen: Snapshot, plan: Plan, stages: Sequence[str], now: float, also: Iterable[str] = ()
) -> Object:
    """`also` are pods that must stay among the targets until they lose their annotation."""
    first_stays = {
        stay.name: stay
        for stay in sorted(plan.stays, key=lambda stay: -stages.index(stay.entry.stage))
    }
    status = _present(
        observedGeneration=seen.rule_set.generation,
        targets=sorted({*(pod["metadata"]["name"] for pod in seen.pods), *also}),
        details=[detail_of(first_stays[name]) for name in sorted(first_stays)],
        ruleStates=_rule_states(seen, plan),
    )
    stored: Object = seen.rule_set.obj.get("status") or {}
    if status == {name: value for name, value in stored.items() if name != "updateTime"}:
        return stored
    return status | {"updateTime": _time(now)}


def detail_of(stay: Stay) -> Object:
    rejection = _present(ruleName=stay.held_by, reason=stay.reason)
    return {"name": stay.name, "stage": stay.entry.stage, "passed": stay.passed} | _present(
        passedRules=sorted(stay.passed_rules), rejectInfo=[] if stay.passed else [rejection]
    )


def annotation_of(detail: Object | None) -> str:
    detail = detail or {"stage": "Unknown", "passed": True}
    # The API server returns keys sorted, and the text must not depend on where a detail came from.
    rejections = [
        _present(ruleName=rejection.get("ruleName"), reason=rejection.get("reason"))
        for rejection in detail.get("rejectInfo") or ()
    ]
    shown = {"stage": detail["stage"], "passed": detail["passed"]} | _present(rejectInfo=rejections)
    return msgspec.json.encode(shown).decode()


def summary_of(seen: Snapshot, plan: Plan) -> str:
    passed = sum(stay.passed for stay in plan.stays)
    return f"{len(seen.pods)} selected, {passed} passed, {len(plan.stays) - passed} held"


def explanation_of(seen: Snapshot, plan: Plan) -> str:
    budgets = [
        f"{name}: {len(budget.holders)} granted, {budget.down} down and {budget.missing} missing "
        f"of {budget.base}"
        for name, budget in plan.budgets.items()
    ]
    pods = [
        f"{stay.name} in {stay.entry.stage} "
        + ("has passed" if stay.passed else f"is held by {stay.held_by}: {stay.reason}")
        for stay in sorted(plan.stays, key=lambda stay: not stay.entry.held)[:20]
    ]
    return "; ".join(filter(None, (seen.rule_set.fault, summary_of(seen, plan), *budgets, *pods)))


def _rule_states(seen: Snapshot, plan: Plan) -> list[Object]:
    occupied = {stay.entry.stage for stay in plan.stays}
    waiting = collections.defaultdict(list)
    for stay in plan.stays:
        waiting[stay.entry.task].append(stay.name)
    tasks = collections.defaultdict(list)
    for task in sorted(plan.ledger.tasks, key=lambda task: (task.id, task.begin)):
        tasks[task.rule, task.state].append(_task(task, waiting[task.claim]))
    names = {r.name for r in seen.rule_set.rules if r.type == "webhook" and r.stage in occupied}
    return [
        {
            "name": name,
            "webhookStatus": _present(
                taskStates=tasks[name, "polling"], history=tasks[name, "ended"]
            ),
        }
        for name in sorted(names)
    ]


def _task(task: Task, waiting: list[str]) -> Object:
    return _present(
        taskId=task.id,
        processing=task.unapproved or sorted(waiting),
        approved=task.approved,
        beginTime=_time(task.begin),
        lastTime=_time(task.last),
        message=task.message,
    )


def _time(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))


def _present(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value}
