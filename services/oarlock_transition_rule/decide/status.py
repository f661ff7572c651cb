"""A plan as Kuperator's status and detail annotations show it."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from oarlock.keys import Object
from oarlock_transition_rule.decide.plan import Plan, Snapshot
from oarlock_transition_rule.decide.policy.status import policy_fields
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.encoding import json_size, timestamp
from oarlock_transition_rule.model.ledger import Task
from oarlock_transition_rule.model.names import NO_STAGE
from oarlock_transition_rule.model.pods import name_of

T = TypeVar("T")

# With the annotations' 256 KiB, and as much for tasks, these leave the spec 256 of etcd's 1536.
_TARGETS_BYTES = 320 << 10
_DETAILS_BYTES = 384 << 10
_WAITING_BYTES = 64 << 10
_LONGEST_NAME_BYTES = 256
_MOST_FULL_REASONS = 16
"""A rule that holds more pods gives them its brief reason, as each change is a write to each."""


def status_of(
    snapshot: Snapshot,
    plan: Plan,
    stages: Sequence[str],
    now: float,
    departed: Iterable[str] = (),
) -> Object:
    """`departed` names unselected pods that stay among the targets until they lose the annotation.

    Each list is cut to its size. The pods that have a slot or an approval are the last to go.
    """
    shown = sorted(_one_per_pod(plan, stages), key=lambda s: (not s.entry.passes, s.name))
    is_policy = snapshot.rule_set.is_policy
    details = _ByteLimit(_DETAILS_BYTES).take(
        detail_of(staged) | ({"uid": staged.entry.uid} if is_policy else {}) for staged in shown
    )
    targets = sorted({*map(name_of, snapshot.pods), *departed})
    status = _non_empty(
        observedGeneration=snapshot.rule_set.generation,
        targets=_ByteLimit(_TARGETS_BYTES).take(targets),
        details=sorted(details, key=lambda detail: detail["name"]),
        ruleStates=_rule_states(snapshot, plan),
        **(policy_fields(snapshot, plan, now) if is_policy else {}),
    )
    stored: Object = snapshot.rule_set.obj.get("status") or {}
    if status == {name: value for name, value in stored.items() if name != "updateTime"}:
        return stored
    return status | {"updateTime": timestamp(now)}


def may_lack_targets(status: Object) -> bool:
    """Whether `targets` is so long that it may have been cut."""
    return json_size(status.get("targets", ())) > _TARGETS_BYTES - _LONGEST_NAME_BYTES


def pod_details(plan: Plan, stages: Sequence[str]) -> dict[str, Object]:
    """By name, what the annotation of each pod in a stage is to show."""
    shown = _one_per_pod(plan, stages)
    held_by_rule = collections.Counter(staged.held_by for staged in shown if staged.brief)
    return {
        staged.name: detail_of(staged, brief=held_by_rule[staged.held_by] > _MOST_FULL_REASONS)
        for staged in shown
    }


def detail_of(staged: StagedPod, *, brief: bool = False) -> Object:
    """An item of `status.details`."""
    reason = staged.brief if brief and staged.brief else staged.reason
    rejections = [] if staged.passed else [_non_empty(ruleName=staged.held_by, reason=reason)]
    detail = {"name": staged.name, "stage": staged.entry.stage, "passed": staged.passed}
    return detail | _non_empty(passedRules=sorted(staged.passed_rules), rejectInfo=rejections)


def annotation_of(detail: Object | None) -> str:
    """The text of a pod's annotation. A pod that is in no stage has no detail."""
    detail = detail or {"stage": NO_STAGE, "passed": True}
    # The API server returns keys sorted, and the text must not depend on where a detail came from.
    rejections = [
        _non_empty(ruleName=rejection.get("ruleName"), reason=rejection.get("reason"))
        for rejection in detail.get("rejectInfo") or ()
    ]
    verdict = {"stage": detail["stage"], "passed": detail["passed"]}
    return msgspec.json.encode(verdict | _non_empty(rejectInfo=rejections)).decode()


@dataclass
class _ByteLimit:
    left: int
    """In bytes of JSON."""

    def take(self, items: Iterable[T]) -> list[T]:
        """As many of the first as fit."""
        taken = []
        for item in items:
            cost = json_size(item) + len(",")
            if cost > self.left:
                break
            self.left -= cost
            taken.append(item)
        return taken


def _one_per_pod(plan: Plan, stages: Sequence[str]) -> list[StagedPod]:
    """A pod that is in several stages is shown in the first."""
    last_first = sorted(plan.staged_pods, key=lambda staged: -stages.index(staged.entry.stage))
    return list({staged.name: staged for staged in last_first}.values())


def _rule_states(snapshot: Snapshot, plan: Plan) -> list[Object]:
    """The tasks of each webhook rule whose stage has a pod."""
    waiting = collections.defaultdict(list)
    for staged in plan.staged_pods:
        waiting[staged.entry.task_key].append(staged.name)
    tasks = collections.defaultdict(list)
    limit = _ByteLimit(_WAITING_BYTES)
    for task in sorted(plan.ledger.tasks, key=lambda task: (task.id, task.began_at)):
        if task.state in ("polling", "ended"):
            processing = task.unapproved or limit.take(sorted(waiting[task.key]))
            tasks[task.rule, task.state].append(_task_state(task, processing))
    occupied = {staged.entry.stage for staged in plan.staged_pods}
    webhooks = {
        rule.name
        for rule in snapshot.rule_set.rules
        if rule.type == "webhook" and rule.stage in occupied
    }
    return [
        {
            "name": name,
            "webhookStatus": _non_empty(
                taskStates=tasks[name, "polling"], history=tasks[name, "ended"]
            ),
        }
        for name in sorted(webhooks)
    ]


def _task_state(task: Task, processing: list[str]) -> Object:
    return _non_empty(
        taskId=task.id,
        processing=processing,
        approved=task.approved,
        beginTime=timestamp(task.began_at),
        lastTime=timestamp(task.updated_at),
        message=task.message,
    )


def _non_empty(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value}
