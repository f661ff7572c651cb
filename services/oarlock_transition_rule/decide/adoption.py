"""Rebuilding a ledger from the status, as left by Kuperator or when the annotation was removed."""

import math
from collections.abc import Sequence

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.times import parse_time
from oarlock_transition_rule.approval.protocol import poll_of
from oarlock_transition_rule.decide.availability import uid_of
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import (
    ATTEMPT,
    ATTEMPT_SECONDS,
    Entry,
    Ledger,
    Task,
    digest,
)
from oarlock_transition_rule.model.rule_set import RuleSet


def adopt(
    rule_set: RuleSet, pods: Sequence[Object], extensions: Extensions, runner: str, now: float
) -> Ledger:
    status = rule_set.obj.get("status") or {}
    written = _seconds(status.get("updateTime"), math.inf)
    # The status knows pods by name only, and cannot have meant one that is younger than itself.
    known = {
        pod["metadata"]["name"]: pod
        for pod in pods
        if _seconds(pod["metadata"].get("creationTimestamp"), 0) <= written
    }
    spec_unchanged = rule_set.observed_generation == rule_set.generation
    entries: dict[str, Entry] = {}
    for detail in status.get("details") or ():
        pod, stage = known.get(detail.get("name")), detail.get("stage")
        if pod and stage in extensions.stage_names:
            entry = Entry(uid_of(pod), int(now), stage, extensions.marks(pod, stage))
            entry.passes = {
                rule.name: rule.digest
                for rule in rule_set.of_stage(stage)
                if rule.name in (detail.get("passedRules") or ())
                and (rule.type == "availablePolicy" or (rule.type == "webhook" and spec_unchanged))
            }
            if entry.passes and not entry.marks:  # a request held it; its caller may be acting
                entry.requests[ATTEMPT] = int(now) + ATTEMPT_SECONDS
            entries[detail["name"]] = entry
    tasks = _tasks(rule_set, entries, runner, now) if spec_unchanged else []
    return Ledger(entries=[e for e in entries.values() if e.passes or e.task], tasks=tasks)


def _tasks(rule_set: RuleSet, entries: dict[str, Entry], runner: str, now: float) -> list[Task]:
    states = dig(rule_set.obj, "status", "ruleStates", default=())
    by_rule = {state.get("name"): state for state in states}
    tasks = []
    for rule in rule_set.rules:
        for state in dig(by_rule, rule.name, "webhookStatus", "taskStates", default=()):
            if not (poll_of(rule) and (task_id := state.get("taskId"))):
                continue
            claim, begin = digest([rule.name, task_id]), _seconds(state.get("beginTime"), now)
            task = Task(claim, rule.name, rule.digest, "polling", runner, begin, now, now, task_id)
            task.approved = sorted(state.get("approved") or ())
            tasks.append(task)
            for name in entries.keys() & (state.get("processing") or ()):
                entries[name].task = claim
    return tasks


def _seconds(text: str | None, default: float) -> float:
    return parse_time(text).timestamp() if text else default
