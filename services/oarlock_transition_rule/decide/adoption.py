"""Rebuilding a ledger from the status, as left by Kuperator or when the annotation was removed."""

import math
from collections.abc import Sequence

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.times import parse_time
from oarlock_transition_rule.model.approvals import poll_config
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import (
    GUARD_REQUEST,
    GUARD_REQUEST_SECONDS,
    Entry,
    Ledger,
    Task,
    Turn,
)
from oarlock_transition_rule.model.pods import name_of, uid_of
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.rules import BUDGET_TYPES


def adopt(
    rule_set: RuleSet, pods: Sequence[Object], extensions: Extensions, replica: str, now: float
) -> Ledger:
    """Slots are always kept. Approvals and tasks are, if the status is of the current spec."""
    status = rule_set.obj.get("status") or {}
    written_at = _seconds(status.get("updateTime"), math.inf)
    # The status knows pods by name only, and cannot have meant one that is younger than itself.
    known = {
        name_of(pod): pod
        for pod in pods
        if _seconds(pod["metadata"].get("creationTimestamp"), 0) <= written_at
    }
    kept_types = (*BUDGET_TYPES, "webhook") if rule_set.is_observed else BUDGET_TYPES
    entries: dict[str, Entry] = {}
    for detail in status.get("details") or ():
        pod, stage = known.get(detail.get("name")), detail.get("stage")
        if not pod or stage not in rule_set.stages(extensions):
            continue
        if detail.get("uid", uid_of(pod)) != uid_of(pod):  # a policy's status has it
            continue
        entry = Entry(uid_of(pod), int(now), stage, rule_set.marks(pod, stage, extensions))
        entry.passes = {
            rule.name: rule.digest
            for rule in rule_set.of_stage(stage)
            if rule.type in kept_types and rule.name in (detail.get("passedRules") or ())
        }
        if entry.passes and not entry.marks:  # it came by a request, whose caller may be acting
            entry.requests[GUARD_REQUEST] = int(now) + GUARD_REQUEST_SECONDS
        entries[detail["name"]] = entry
    tasks = _adopt_tasks(rule_set, entries, replica, now) if rule_set.is_observed else []
    zone = dig(status, "zone", "name")
    return Ledger(
        entries=[entry for entry in entries.values() if entry.passes or entry.task_key],
        tasks=tasks,
        turn=Turn(zone) if zone else None,
    )


def _adopt_tasks(
    rule_set: RuleSet, entries: dict[str, Entry], replica: str, now: float
) -> list[Task]:
    """Also points the entries, which are by pod name, to their tasks."""
    states = dig(rule_set.obj, "status", "ruleStates", default=())
    by_rule = {state.get("name"): state for state in states}
    tasks = []
    for rule in filter(poll_config, rule_set.rules):
        for state in dig(by_rule, rule.name, "webhookStatus", "taskStates", default=()):
            task_id = state.get("taskId")
            if not task_id:
                continue
            task = Task(
                key=digest([rule.name, task_id]),
                rule=rule.name,
                rule_digest=rule.digest,
                state="polling",
                replica=replica,
                began_at=_seconds(state.get("beginTime"), now),
                updated_at=now,
                due_at=now,
                id=task_id,
                approved=sorted(state.get("approved") or ()),
            )
            tasks.append(task)
            for name in entries.keys() & (state.get("processing") or ()):
                entries[name].task_key = task.key
    return tasks


def _seconds(text: str | None, default: float) -> float:
    return parse_time(text).timestamp() if text else default
