"""A plan as Kuperator's status and detail annotations show it."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from oarlock.keys import Object
from oarlock.times import format_time
from oarlock_transition_rule.decide.planner import Plan, Snapshot
from oarlock_transition_rule.decide.staging import Stay
from oarlock_transition_rule.model.ledger import Task, size
from oarlock_transition_rule.model.names import NO_STAGE

T = TypeVar("T")

# With the annotations' 256 KiB, and as much for tasks, these leave the spec 256 of etcd's 1536.
_TARGETS_BYTES = 320 << 10
_DETAILS_BYTES = 384 << 10
_WAITING_BYTES = 64 << 10
_LONGEST_NAME_BYTES = 256
_MOST_FULL_REASONS = 16
"""A rule that holds more pods gives them its brief reason, as each change is a write to each."""


def status_of(
    seen: Snapshot, plan: Plan, stages: Sequence[str], now: float, also: Iterable[str] = ()
) -> Object:
    """`also` are pods that must stay among the targets until they lose their annotation.

    Each list is cut to its size. The pods that have a slot or an approval are the last to go.
    """
    stays = sorted(_first_stays(plan, stages), key=lambda s: (not s.entry.passes, s.name))
    details = _Space(_DETAILS_BYTES).take(map(detail_of, stays))
    targets = sorted({*(pod["metadata"]["name"] for pod in seen.pods), *also})
    status = _present(
        observedGeneration=seen.rule_set.generation,
        targets=_Space(_TARGETS_BYTES).take(targets),
        details=sorted(details, key=lambda detail: detail["name"]),
        ruleStates=_rule_states(seen, plan),
    )
    stored: Object = seen.rule_set.obj.get("status") or {}
    if status == {name: value for name, value in stored.items() if name != "updateTime"}:
        return stored
    return status | {"updateTime": _time(now)}


def may_lack_targets(status: Object) -> bool:
    return size(status.get("targets", ())) > _TARGETS_BYTES - _LONGEST_NAME_BYTES


def pod_details(plan: Plan, stages: Sequence[str]) -> dict[str, Object]:
    """By name, what the annotation of each pod in a stage is to show."""
    stays = _first_stays(plan, stages)
    held = collections.Counter(stay.held_by for stay in stays if stay.brief)
    return {s.name: detail_of(s, brief=held[s.held_by] > _MOST_FULL_REASONS) for s in stays}


def detail_of(stay: Stay, *, brief: bool = False) -> Object:
    rejection = _present(ruleName=stay.held_by, reason=(brief and stay.brief) or stay.reason)
    return {"name": stay.name, "stage": stay.entry.stage, "passed": stay.passed} | _present(
        passedRules=sorted(stay.passed_rules), rejectInfo=[] if stay.passed else [rejection]
    )


def annotation_of(detail: Object | None) -> str:
    detail = detail or {"stage": NO_STAGE, "passed": True}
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
    short = [
        f"the {workload.kind} {workload.name} lacks {count} of its pods"
        for workload, count in sorted(plan.missing.items())
        if count
    ]
    parts = (seen.rule_set.fault, summary_of(seen, plan), *budgets, *short[:20], *pods)
    return "; ".join(filter(None, parts))


@dataclass
class _Space:
    left: int
    """In bytes of JSON."""

    def take(self, items: Iterable[T]) -> list[T]:
        """As many of the first as fit."""
        taken = []
        for item in items:
            if (cost := size(item) + 1) > self.left:
                break
            self.left -= cost
            taken.append(item)
        return taken


def _first_stays(plan: Plan, stages: Sequence[str]) -> list[Stay]:
    """A pod that is in several stages is shown in the first."""
    last_first = sorted(plan.stays, key=lambda stay: -stages.index(stay.entry.stage))
    return list({stay.name: stay for stay in last_first}.values())


def _rule_states(seen: Snapshot, plan: Plan) -> list[Object]:
    occupied = {stay.entry.stage for stay in plan.stays}
    waiting = collections.defaultdict(list)
    for stay in plan.stays:
        waiting[stay.entry.task].append(stay.name)
    tasks, space = collections.defaultdict(list), _Space(_WAITING_BYTES)
    for task in sorted(plan.ledger.tasks, key=lambda task: (task.id, task.begin)):
        if task.state in ("polling", "ended"):
            processing = task.unapproved or space.take(sorted(waiting[task.claim]))
            tasks[task.rule, task.state].append(_task(task, processing))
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


def _task(task: Task, processing: list[str]) -> Object:
    return _present(
        taskId=task.id,
        processing=processing,
        approved=task.approved,
        beginTime=_time(task.begin),
        lastTime=_time(task.last),
        message=task.message,
    )


def _time(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))


def _present(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value}
