"""Which pods are in a stage, and what is remembered of each one's stay there."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock_transition_rule.decide.availability import Owners, is_serving, uid_of
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import (
    ATTEMPT,
    ATTEMPT_SECONDS,
    Entry,
    Headcount,
    Ledger,
    size,
)
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.rule_set import RuleSet

MOST_REQUESTS = 16
"""From gRPC callers, for one pod and stage."""

_ATTEMPT_STEP_SECONDS = 10
"""An attempt's expiry is rounded up to this, so that most retries write nothing."""
_REASON_LENGTH = 600


@dataclass(frozen=True)
class Request:
    """Keep a pod in a stage."""

    uid: str
    stage: str
    id: str
    until: int
    scales_down: bool = False
    """It is a delete by a workload's controller."""

    @classmethod
    def attempt(cls, uid: str, now: float, *, scales_down: bool = False) -> "Request":
        """For an eviction or a delete."""
        steps = math.ceil((now + ATTEMPT_SECONDS) / _ATTEMPT_STEP_SECONDS)
        return cls(uid, PRE_CHECK, ATTEMPT, steps * _ATTEMPT_STEP_SECONDS, scales_down)


@dataclass(frozen=True)
class Release:
    id: str
    uid: str = ""
    """Empty means every pod."""

    def covers(self, entry: Entry) -> bool:
        return self.id in entry.requests and self.uid in ("", entry.uid)


Change = Request | Release


@dataclass
class Stay:
    """A pod in a stage, and how it fares in this pass."""

    pod: Object
    entry: Entry
    recorded: bool = True
    """It is in the ledger. It is not if that is full, or if there is nothing to remember."""
    passed_rules: list[str] = field(default_factory=list)
    held_by: str | None = None
    """The name of the rule that rejects it."""
    reason: str = ""
    brief: str = ""
    """The reason without its figures and messages, where those change while the pod waits."""
    pending: bool = False
    """The rejection is for want of an answer, not a refusal."""
    awaits_approval: bool = False

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def passed(self) -> bool:
        return self.held_by is None

    def hold(self, rule: str, reason: str, *, pending: bool = False, brief: str = "") -> None:
        self.held_by, self.reason = rule, one_line(reason, _REASON_LENGTH)
        self.pending, self.brief = pending, brief


def find_stays(
    ledger: Ledger,
    rule_set: RuleSet,
    pods: Sequence[Object],
    changes: Iterable[Change],
    extensions: Extensions,
    now: float,
) -> list[Stay]:
    """Oldest first. They take over the ledger's entries, and change them."""
    by_uid = {uid_of(pod): pod for pod in sorted(pods, key=lambda pod: pod["metadata"]["name"])}
    marks = {
        (uid, stage): found
        for uid, pod in by_uid.items()
        for stage in extensions.stage_names
        if (found := extensions.marks(pod, stage))
    }
    polling = {task.claim for task in ledger.tasks if task.state == "polling"}
    stays: dict[tuple[str, str], Stay] = {}
    for entry in ledger.entries:
        if (pod := by_uid.get(entry.uid)) and entry.stage in extensions.stage_names:
            _expire(entry, pod, now, entry.task in polling)
            entry.passes = _still_valid(entry, rule_set)
            stays[entry.uid, entry.stage] = Stay(pod, entry)

    def stay_of(uid: str, stage: str) -> Stay:
        """The stay that goes on, or else a new one."""
        stay = stays.get((uid, stage))
        if not (stay and _goes_on(stay.entry, marks.get((uid, stage), ()))):
            stays.pop((uid, stage), None)
            stay = stays[uid, stage] = Stay(by_uid[uid], Entry(uid, int(now), stage), False)
        stay.entry.marks = marks.get((uid, stage), [])
        return stay

    for uid, stage in marks:
        stay_of(uid, stage)
    for change in changes:
        if isinstance(change, Release):
            for stay in stays.values():
                if change.covers(stay.entry):
                    del stay.entry.requests[change.id]
        elif change.uid in by_uid and not is_terminating(by_uid[change.uid]):
            _renew(stay_of(change.uid, change.stage), change)
    for key, stay in stays.items():
        stay.entry.marks = marks.get(key, [])
    return [stay for stay in stays.values() if stay.entry.marks or stay.entry.requests]


def make_space(
    stays: Sequence[Stay], rule_set: RuleSet, owners: Owners, extensions: Extensions, space: int
) -> None:
    """Record stays, oldest first, while the ledger could still take all they may be granted.

    Pods that only wait must not keep out those that could go: one that fails a label check needs
    no entry, and one that is down comes before the others.
    """
    growth = {stage: _growth(rule_set, stage) for stage in {stay.entry.stage for stay in stays}}

    workloads = set()

    def must_stay(stay: Stay) -> bool:
        return stay.recorded and bool(stay.entry.passes or stay.entry.requests or stay.entry.task)

    for stay in sorted(stays, key=lambda s: (not must_stay(s), is_serving(s.pod), not s.recorded)):
        entry, kept = stay.entry, must_stay(stay)
        stay.recorded = bool(
            kept
            or entry.requests
            or (
                growth[entry.stage] and not rule_set.failed_check(stay.pod, entry.stage, extensions)
            )
        )
        if stay.recorded:
            bare = msgspec.structs.replace(entry, passes={}, held=0, task="", acts_until=None)
            space -= size(bare) + growth[entry.stage]
            owner = owners.of(entry.uid)
            if owner and owner not in workloads:  # a grant makes the ledger remember it
                workloads.add(owner)
                space -= size(Headcount(owner, len(stays), entry.since))
            stay.recorded = kept or space >= 0


def _growth(rule_set: RuleSet, stage: str) -> int:
    """The most bytes that evaluation adds to an entry."""
    remembered = [rule for rule in rule_set.of_stage(stage) if rule.type != "labelCheck"]
    passes = sum(size({rule.name: rule.digest}) for rule in remembered)
    return passes and passes + len(',"passes":,"held":1700000000,"task":"12345678","acts_until":0')


def _goes_on(entry: Entry, marks: Iterable[str]) -> bool:
    return bool(entry.requests) or not set(entry.marks).isdisjoint(marks)


def _expire(entry: Entry, pod: Object, now: float, polling: bool) -> None:
    entry.requests = {
        request: until
        for request, until in entry.requests.items()
        if not is_terminating(pod)
        and (until > now or (request == ATTEMPT and entry.lingers and polling))
    }
    if ATTEMPT not in entry.requests:
        entry.lingers = entry.by_controller = False


def _still_valid(entry: Entry, rule_set: RuleSet) -> dict[str, str]:
    return {
        name: digest
        for name, digest in entry.passes.items()
        if (rule := rule_set.rule(name, digest)) and rule.stage == entry.stage
    }


def _renew(stay: Stay, request: Request) -> None:
    entry = stay.entry
    if len(entry.requests) >= MOST_REQUESTS and request.id not in (ATTEMPT, *entry.requests):
        return
    entry.requests[request.id] = max(request.until, entry.requests.get(request.id, 0))
    entry.lingers = entry.lingers or request.id == ATTEMPT
    entry.by_controller = entry.by_controller or request.scales_down
