"""The life of approval tasks in the ledger. The calls themselves are made in `calls`.

asking -> polling -> ended      the server works on it; an ended task is history
asking -> resting               it refused or failed; the rule waits, then a new task asks
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oarlock.errors import one_line
from oarlock.util.backoff import doubled
from oarlock_transition_rule.approval.protocol import Result, poll_of
from oarlock_transition_rule.decide.staging import Stay
from oarlock_transition_rule.model.ledger import (
    ATTEMPT,
    ATTEMPT_SECONDS,
    Entry,
    Ledger,
    Task,
    digest,
)
from oarlock_transition_rule.model.rule_set import Rule

REFUSAL_SECONDS = 5
HISTORY_SECONDS = 600
MOST_TASKS = 32
"""Running for one rule. Further pods wait for one to end, and are then asked about together."""

_WAITING = "waiting for the approval server"
_LATE_POLL_SECONDS = 15
_LATE_ANSWER_SECONDS = 10


@dataclass(frozen=True)
class Runner:
    """A replica, as the maker of calls."""

    name: str
    call_seconds: float

    def takes_over_at(self, task: Task) -> float:
        """When a task's call is so late that the replica making it must be gone."""
        if task.state == "polling":  # a second poll is harmless, a second POST may not be
            return task.due + _LATE_POLL_SECONDS
        return task.due + self.call_seconds + _LATE_ANSWER_SECONDS


def await_approval(
    ledger: Ledger, rule: Rule, stays: Sequence[Stay], runner: Runner | None, now: float
) -> None:
    """Hold these unapproved pods, and open a task for those in none, if there is a runner."""
    tasks = {t.claim: t for t in ledger.tasks if (t.rule, t.digest) == (rule.name, rule.digest)}
    running = {claim for claim, task in tasks.items() if task.running}
    resting = any(task.state == "resting" and task.due > now for task in tasks.values())
    idle = [stay.entry for stay in stays if stay.entry.task not in running]
    if runner and idle and not resting and len(running) < MOST_TASKS:
        before = [tasks[entry.task] for entry in idle if entry.task in tasks]
        claim = digest([rule.name, runner.name, now, list(tasks)])
        tasks[claim] = _open(claim, rule, before, runner, now)
        ledger.tasks.append(tasks[claim])
        for entry in idle:
            entry.task = claim
    for stay in stays:
        own = tasks.get(stay.entry.task)
        stay.entry.task, stay.awaits_approval = own.claim if own else "", True
        stay.hold(rule.name, _reason(own), pending=not (own and own.refused), brief=_WAITING)


def _open(claim: str, rule: Rule, before: Sequence[Task], runner: Runner, now: float) -> Task:
    task = Task(claim, rule.name, rule.digest, "asking", runner.name, now, now, now)
    # The last answer stays on show while asking again, so that a repeated one writes to no pod.
    if last := max(before, key=lambda task: task.last, default=None):
        task.message, task.trace = last.message, last.trace
        task.refused, task.failures = last.refused, last.failures
    return task


def _reason(task: Task | None) -> str:
    if task and task.state == "polling":
        said = f": {task.message}" if task.message else ""
        return f"waiting for the approval task {one_line(task.id)}{said}"
    if task and task.refused:
        return f"{task.message} (trace {task.trace})"
    return _WAITING


def tidy_tasks(ledger: Ledger, runner: Runner | None, now: float) -> None:
    """End tasks that no pod waits for, forget old ones, and take over those that are late."""
    awaited = {entry.task for entry in ledger.entries}
    for task in ledger.tasks:
        if task.state == "polling" and task.claim not in awaited:
            task.state, task.last = "ended", now
        elif runner and task.running and now >= runner.takes_over_at(task):
            task.runner, task.due = runner.name, now
    ledger.tasks = [task for task in ledger.tasks if _matters(task, task.claim in awaited, now)]


def _matters(task: Task, awaited: bool, now: float) -> bool:
    if task.state == "ended":
        return now < task.last + HISTORY_SECONDS
    return awaited or (task.state == "resting" and now < task.due)


def wake_time(task: Task, runner: Runner) -> float:
    """When a pass has something to do about the task, even if its calls are lost."""
    if task.running:
        return runner.takes_over_at(task)
    return task.last + HISTORY_SECONDS if task.state == "ended" else task.due


def record_result(
    ledger: Ledger, task: Task, rule: Rule, result: Result, names: Mapping[str, str], now: float
) -> None:
    """Apply a call's result to its task. `names` has the name of each UID that was asked about."""
    was_polling = task.state == "polling"
    waiting = []
    for entry in ledger.entries:
        if entry.task != task.claim or entry.uid not in names:
            continue
        if result.kind == "approved" or names[entry.uid] in result.finished:
            entry.passes[rule.name] = rule.digest
            task.approved.append(names[entry.uid])
            _leave(entry, was_polling, now)
        else:
            waiting.append(entry)
    task.approved.sort()
    task.last = now
    poll = poll_of(rule)
    if poll and (result.kind == "polling" or (was_polling and result.kind == "failed")):
        task.state, task.due, task.message = "polling", now + poll.interval, result.message
        if not was_polling:
            task.id, task.begin, task.trace = result.task_id, now, ""
            task.refused, task.failures = False, 0
    elif was_polling:
        task.state, task.message = "ended", result.message or task.message
        task.unapproved = sorted(names[entry.uid] for entry in waiting)
        for entry in waiting:
            _leave(entry, was_polling, now)
    elif waiting:
        _rest(task, result, now)
    else:
        ledger.tasks.remove(task)


def _rest(task: Task, result: Result, now: float) -> None:
    if result.kind == "failed":
        message, pause = result.message, doubled(REFUSAL_SECONDS, 30, task.failures)
        task.failures += 1
    else:
        message = f"the approval server refuses: {result.message or 'no reason given'}"
        pause, task.failures = REFUSAL_SECONDS, 0
    if message != task.message:
        task.message, task.trace = message, result.trace
    task.state, task.due, task.refused, task.approved = "resting", now + pause, True, []


def _leave(entry: Entry, was_polling: bool, now: float) -> None:
    entry.task = ""
    # Only once for each attempt, or a server that never finishes would keep the slot for ever.
    if was_polling and entry.lingers and ATTEMPT in entry.requests:
        entry.requests[ATTEMPT] = max(entry.requests[ATTEMPT], math.ceil(now + ATTEMPT_SECONDS))
        entry.lingers = False
