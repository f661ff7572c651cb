"""Which pods are in a stage, by their labels and by requests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock_transition_rule.model.changes import MOST_REQUESTS, Change, Release, Request
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Entry, Ledger
from oarlock_transition_rule.model.pods import name_of, uid_of
from oarlock_transition_rule.model.policy.disruption_approvals import DisruptionApproval
from oarlock_transition_rule.model.rule_set import RuleSet

_REASON_LENGTH = 600


class PassEnd(NamedTuple):
    """When a window closes on a pod, a freeze begins or its approval expires."""

    at: float
    rule: str
    reason: str
    """Empty if the rule is only not known to pass the pod for longer."""


@dataclass
class StagedPod:
    """A pod in one stage, and its verdict in this evaluation."""

    pod: Object
    entry: Entry
    recorded: bool = True
    """The entry is in the ledger. It is not if that is full, or if there is nothing to remember."""
    asks: list[Request] = field(default_factory=list)
    """The requests that this evaluation answers."""
    passed_rules: list[str] = field(default_factory=list)
    held_by: str | None = None
    """The name of the rule that rejects it."""
    reason: str = ""
    brief: str = ""
    """The reason without its figures and messages, where those change while the pod waits."""
    pending: bool = False
    """It is held for want of an answer, not by a refusal."""
    awaits_approval: bool = False
    pass_end: PassEnd | None = None
    disruption_approval: DisruptionApproval | None = None
    """The newest that names it, even if that has expired."""
    unmet: list[tuple[str, str]] = field(default_factory=list)
    """In a preview, each rule that would hold a real request for a while, and its reason."""

    @property
    def name(self) -> str:
        return name_of(self.pod)

    @property
    def passed(self) -> bool:
        return self.held_by is None

    def hold(self, rule: str, reason: str, *, pending: bool = False, brief: str = "") -> None:
        self.held_by = rule
        self.reason = one_line(reason, _REASON_LENGTH)
        self.pending = pending
        self.brief = brief

    def excuse(self) -> None:
        """In a preview, turn the hold into a warning, so that the pod meets the later rules."""
        self.unmet.append((self.held_by or "", self.reason))
        self.held_by, self.reason, self.brief = None, "", ""
        self.pending = self.awaits_approval = False


def find_staged_pods(
    ledger: Ledger,
    rule_set: RuleSet,
    pods: Sequence[Object],
    changes: Iterable[Change],
    extensions: Extensions,
    now: float,
) -> list[StagedPod]:
    """Oldest first. They take over the ledger's entries, and change them."""
    stages = rule_set.stages(extensions)
    by_uid = {uid_of(pod): pod for pod in sorted(pods, key=name_of)}
    marks = {
        (uid, stage): pod_marks
        for uid, pod in by_uid.items()
        for stage in stages
        if (pod_marks := rule_set.marks(pod, stage, extensions))
    }
    polling = {task.key for task in ledger.tasks if task.state == "polling"}
    found: dict[tuple[str, str], StagedPod] = {}
    for entry in ledger.entries:
        pod = by_uid.get(entry.uid)
        if pod and entry.stage in stages:
            _expire_requests(entry, pod, now, entry.task_key in polling)
            entry.passes = _valid_passes(entry, rule_set)
            found[entry.uid, entry.stage] = StagedPod(pod, entry)

    def enter(uid: str, stage: str) -> Entry:
        """The pod's entry. One that had left the stage gets a new one, at the back of the queue."""
        key = (uid, stage)
        if key in found and _has_left(found[key].entry, marks.get(key, ())):
            del found[key]
        if key not in found:
            found[key] = StagedPod(by_uid[uid], Entry(uid, int(now), stage), recorded=False)
        found[key].entry.marks = marks.get(key, [])
        return found[key].entry

    for uid, stage in marks:
        enter(uid, stage)
    for change in changes:
        if isinstance(change, Release):
            for staged in found.values():
                if change.covers(staged.entry):
                    del staged.entry.requests[change.id]
        elif change.uid in by_uid and not is_terminating(by_uid[change.uid]):
            entry = enter(change.uid, change.stage)
            _add_request(entry, change)
            entry.must_ask_again = rule_set.is_policy and change.must_ask_again
            found[change.uid, change.stage].asks.append(change)
    for key, staged in found.items():
        staged.entry.marks = marks.get(key, [])
    return [staged for staged in found.values() if staged.entry.marks or staged.entry.requests]


def _has_left(entry: Entry, current_marks: Iterable[str]) -> bool:
    return not entry.requests and set(entry.marks).isdisjoint(current_marks)


def _expire_requests(entry: Entry, pod: Object, now: float, task_is_polling: bool) -> None:
    extended = entry.extendable and task_is_polling
    if is_terminating(pod):
        entry.requests = {}
    else:
        entry.requests = {
            request_id: until
            for request_id, until in entry.requests.items()
            if until > now or (request_id == GUARD_REQUEST and extended)
        }
    if GUARD_REQUEST not in entry.requests:
        entry.extendable = False
        entry.deleted_by_controller = False


def _valid_passes(entry: Entry, rule_set: RuleSet) -> dict[str, str]:
    """Those whose rule is unchanged, and still of the entry's stage."""
    return {
        name: digest
        for name, digest in entry.passes.items()
        if (rule := rule_set.rule(name, digest)) and rule.stage == entry.stage
    }


def _add_request(entry: Entry, request: Request) -> None:
    """Or renew it. A new one from gRPC is dropped if the pod has too many."""
    from_guard = request.id == GUARD_REQUEST
    if len(entry.requests) >= MOST_REQUESTS and not from_guard and request.id not in entry.requests:
        return
    entry.requests[request.id] = max(request.until, entry.requests.get(request.id, 0))
    if from_guard:
        entry.extendable = True
    if request.by_controller:
        entry.deleted_by_controller = True
