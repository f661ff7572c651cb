"""The life of approval tasks in the ledger. `approval.worker` makes their calls.

asking -> polling -> ended      the server works on it; an ended task is history
asking -> resting               it refused or failed; the rule waits, then a new task asks
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oarlock.errors import one_line
from oarlock.util.backoff import doubled
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.approvals import CallResult, poll_config
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.model.ledger import (
    GUARD_REQUEST,
    GUARD_REQUEST_SECONDS,
    Entry,
    Ledger,
    Task,
)
from oarlock_transition_rule.model.rules import Rule

_MOST_TASKS = 32
"""Running for one rule. Further pods wait for one to end, and are then asked about together."""
_REST_SECONDS = 5
_LONGEST_REST_SECONDS = 30
_HISTORY_SECONDS = 600
_LATE_POLL_SECONDS = 15
_LATE_ANSWER_SECONDS = 10

_WAITING = "waiting for the approval server"


@dataclass(frozen=True)
class Replica:
    """This process, as the one that makes a task's calls."""

    name: str
    call_seconds: float
    """The limit of one call."""

    def takes_over_at(self, task: Task) -> float:
        """When a task's call is so late that the replica making it must be gone."""
        if task.state == "polling":  # a second poll is harmless, a second POST may not be
            return task.due_at + _LATE_POLL_SECONDS
        return task.due_at + self.call_seconds + _LATE_ANSWER_SECONDS


def await_approval(
    ledger: Ledger, rule: Rule, unapproved: Sequence[StagedPod], replica: Replica | None, now: float
) -> None:
    """Hold these pods. Given a replica, also open a task for those that are in no running one."""
    tasks = {
        task.key: task
        for task in ledger.tasks
        if task.rule == rule.name and task.rule_digest == rule.digest
    }
    running = {key for key, task in tasks.items() if task.running}
    resting = any(task.state == "resting" and task.due_at > now for task in tasks.values())
    unasked = [staged.entry for staged in unapproved if staged.entry.task_key not in running]
    if replica and unasked and not resting and len(running) < _MOST_TASKS:
        earlier = [tasks[entry.task_key] for entry in unasked if entry.task_key in tasks]
        key = digest([rule.name, replica.name, now, list(tasks)])
        tasks[key] = _new_task(key, rule, earlier, replica, now)
        ledger.tasks.append(tasks[key])
        for entry in unasked:
            entry.task_key = key
    for staged in unapproved:
        task = tasks.get(staged.entry.task_key)
        staged.entry.task_key = task.key if task else ""
        staged.awaits_approval = True
        staged.hold(rule.name, _reason(task), pending=not (task and task.refused), brief=_WAITING)


def _new_task(key: str, rule: Rule, earlier: Sequence[Task], replica: Replica, now: float) -> Task:
    task = Task(key, rule.name, rule.digest, "asking", replica.name, now, now, now)
    # The last answer stays on show while asking again, so that a repeated one writes to no pod.
    if last := max(earlier, key=lambda task: task.updated_at, default=None):
        task.message, task.trace = last.message, last.trace
        task.refused, task.failures = last.refused, last.failures
    return task


def _reason(task: Task | None) -> str:
    if task and task.state == "polling":
        progress = f": {task.message}" if task.message else ""
        return f"waiting for the approval task {one_line(task.id)}{progress}"
    if task and task.refused:
        return f"{task.message} (trace {task.trace})"
    return _WAITING


def tidy_tasks(ledger: Ledger, replica: Replica | None, now: float) -> None:
    """End tasks that no pod waits for, forget old ones, and take over those that are late."""
    awaited = {entry.task_key for entry in ledger.entries}
    for task in ledger.tasks:
        if task.state == "polling" and task.key not in awaited:
            task.state, task.updated_at = "ended", now
        elif replica and task.running and now >= replica.takes_over_at(task):
            task.replica, task.due_at = replica.name, now
    ledger.tasks = [task for task in ledger.tasks if _is_kept(task, task.key in awaited, now)]


def _is_kept(task: Task, awaited: bool, now: float) -> bool:
    if task.state == "ended":
        return now < task.updated_at + _HISTORY_SECONDS
    return awaited or (task.state == "resting" and now < task.due_at)


def wake_time(task: Task, replica: Replica) -> float:
    """When an evaluation has something to do about the task, even if its calls are lost."""
    if task.running:
        return replica.takes_over_at(task)
    return task.updated_at + _HISTORY_SECONDS if task.state == "ended" else task.due_at


def record_result(
    ledger: Ledger, task: Task, rule: Rule, result: CallResult, names: Mapping[str, str], now: float
) -> None:
    """Apply a call's result to its task. `names` has the name of each UID that was asked about."""
    was_polling = task.state == "polling"
    waiting = []
    for entry in ledger.entries:
        if entry.task_key != task.key or entry.uid not in names:
            continue
        if result.kind == "approved" or names[entry.uid] in result.finished:
            entry.passes[rule.name] = rule.digest
            task.approved.append(names[entry.uid])
            _leave_task(entry, was_polling, now)
        else:
            waiting.append(entry)
    task.approved.sort()
    task.updated_at = now
    poll = poll_config(rule)
    if poll and (result.kind == "polling" or (was_polling and result.kind == "failed")):
        task.state, task.due_at, task.message = "polling", now + poll.interval, result.message
        if not was_polling:
            task.id, task.began_at, task.trace = result.task_id, now, ""
            task.refused, task.failures = False, 0
    elif was_polling:
        task.state, task.message = "ended", result.message or task.message
        task.unapproved = sorted(names[entry.uid] for entry in waiting)
        for entry in waiting:
            _leave_task(entry, was_polling, now)
    elif waiting:
        _rest(task, result, now)
    else:
        ledger.tasks.remove(task)


def _rest(task: Task, result: CallResult, now: float) -> None:
    """Wait before the rule asks again: longer after each failure, but not after a refusal."""
    if result.kind == "failed":
        message = result.message
        seconds = doubled(_REST_SECONDS, _LONGEST_REST_SECONDS, task.failures)
        task.failures += 1
    else:
        message = f"the approval server refuses: {result.message or 'no reason given'}"
        seconds = _REST_SECONDS
        task.failures = 0
    if message != task.message:
        task.message, task.trace = message, result.trace
    task.state, task.due_at = "resting", now + seconds
    task.refused, task.approved = True, []


def _leave_task(entry: Entry, was_polling: bool, now: float) -> None:
    """After a polling task, the guard's request gets its full time again."""
    entry.task_key = ""
    # Only once for each eviction, or a server that never finishes would keep the slot for ever.
    if was_polling and entry.extendable and GUARD_REQUEST in entry.requests:
        until = math.ceil(now + GUARD_REQUEST_SECONDS)
        entry.requests[GUARD_REQUEST] = max(entry.requests[GUARD_REQUEST], until)
        entry.extendable = False
