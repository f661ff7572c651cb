"""One rule set's verdict on one pod, and the gRPC answer that several add up to."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import msgspec
from google.protobuf.json_format import ParseDict

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.decide.budget import BudgetFigures
from oarlock_transition_rule.decide.explanation import refusal_of
from oarlock_transition_rule.decide.memo import Memo
from oarlock_transition_rule.decide.plan import NOT_EVALUATED, Plan
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.decide.status import detail_of
from oarlock_transition_rule.model.changes import MOST_REQUESTS, Request
from oarlock_transition_rule.model.ledger import Task
from oarlock_transition_rule.model.names import NO_STAGE, detail_annotation
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.rule_set import RuleSet

_WORST_FIRST = (pb.VERDICT_BLOCKED, pb.VERDICT_PENDING, pb.VERDICT_NOT_IN_STAGE, pb.VERDICT_PASSED)
_RETRY_SECONDS = {pb.VERDICT_BLOCKED: 5, pb.VERDICT_PENDING: 1}


class _Annotation(TypedDict):
    stage: str
    passed: bool


@dataclass(frozen=True)
class RuleSetVerdict:
    rule_set: RuleSet
    code: "pb.Verdict.ValueType"
    reason: str = ""
    staged: StagedPod | None = None
    """Set only if the verdict comes from running the rules on the pod."""
    budgets: Sequence[pb.Budget] = ()
    task_ids: Sequence[str] = ()
    expires_at: int | None = None

    @classmethod
    def pending(cls, rule_set: RuleSet, reason: str) -> "RuleSetVerdict":
        return cls(rule_set, pb.VERDICT_PENDING, reason)

    @classmethod
    def not_in_stage(
        cls, rule_set: RuleSet, stage: str = "", budgets: Sequence[pb.Budget] = ()
    ) -> "RuleSetVerdict":
        reason = f"the pod is not in {stage or 'any stage'}"
        return cls(rule_set, pb.VERDICT_NOT_IN_STAGE, reason, budgets=budgets)

    @property
    def message(self) -> str:
        rule = f", rule {self.staged.held_by}" if self.staged and self.staged.held_by else ""
        return one_line(f"{self.rule_set}{rule}: {self.reason}")

    @property
    def rule_type(self) -> str:
        """Of the rule that holds the pod, or `none`."""
        name = self.staged.held_by if self.staged else None
        return next((rule.type for rule in self.rule_set.rules if rule.name == name), "none")

    def dry_run_warnings(self) -> Iterator[str]:
        """What a dry run lets pass, and a real request would wait for."""
        if not self.staged:
            return
        for rule, reason in self.staged.unmet:
            yield one_line(f"{self.rule_set}, rule {rule}: {reason} (a dry run does not wait)")
        if self.staged.awaits_approval:
            yield f"{self.message}, which a dry run does not ask"

    def as_of(self, now: float) -> "RuleSetVerdict":
        """A window may have closed, or an approval expired, since the evaluation began."""
        staged = copy.copy(self.staged)
        if not (staged and staged.passed and (end := staged.pass_end) and now >= end.at):
            return self
        staged.hold(end.rule, end.reason or NOT_EVALUATED, pending=not end.reason)
        staged.passed_rules = [rule for rule in staged.passed_rules if rule != end.rule]
        code = pb.VERDICT_PENDING if staged.pending else pb.VERDICT_BLOCKED
        return dataclasses.replace(self, code=code, reason=staged.reason, staged=staged)


def first_refusal(verdicts: Iterable[RuleSetVerdict], dry_run: bool) -> RuleSetVerdict | None:
    """The first that stops the pod. A dry run asks no approval server, so it waits for none."""
    for verdict in verdicts:
        staged = verdict.staged
        awaits_answer = staged and staged.awaits_approval and staged.pending
        if verdict.code != pb.VERDICT_PASSED and not (dry_run and awaits_answer):
            return verdict
    return None


def verdict_after_request(rule_set: RuleSet, plan: Plan, request: Request) -> RuleSetVerdict:
    """From a plan that was made with the request, and stored."""
    staged = plan.find(request.uid, request.stage)
    if staged and request.id not in staged.entry.requests:
        reason = f"the pod has {MOST_REQUESTS} open requests already"
        return RuleSetVerdict.pending(rule_set, reason)
    expires_at = staged.entry.requests[request.id] if staged and staged.recorded else None
    return _verdict(rule_set, plan.figures, plan.ledger.tasks, request.stage, staged, expires_at)


def verdict_from_memo(
    rule_set: RuleSet, memo: Memo, staged: StagedPod, request: Request
) -> RuleSetVerdict:
    """`staged` is what the memo recalls for the request."""
    expires_at = staged.entry.requests[request.id]
    return _verdict(rule_set, memo.budgets, memo.tasks, request.stage, staged, expires_at)


def verdict_as_stored(rule_set: RuleSet, plan: Plan, pod: Object, stage: str) -> RuleSetVerdict:
    """From a plan that granted nothing. It passes only what has also been published."""
    staged = plan.find(uid_of(pod), stage)
    if not staged:
        return _verdict(rule_set, plan.figures, plan.ledger.tasks, stage, None, None)
    if not rule_set.is_observed:
        return RuleSetVerdict.pending(rule_set, "its latest spec has not been evaluated yet")
    details = dig(rule_set.obj, "status", "details", default=())
    shown = next((detail for detail in details if detail.get("name") == staged.name), None)
    shown = shown or _annotated_detail(rule_set, pod)  # the status may have had no room for it
    if not shown or (staged.passed and shown.get("stage") == stage and not shown["passed"]):
        return RuleSetVerdict.pending(rule_set, NOT_EVALUATED)
    expires_at = None if staged.entry.marks else max(staged.entry.requests.values())
    return _verdict(rule_set, plan.figures, plan.ledger.tasks, stage, staged, expires_at)


def _annotated_detail(rule_set: RuleSet, pod: Object) -> Object | None:
    if rule_set.is_policy:
        return None
    try:
        text = annotations(pod).get(detail_annotation(rule_set.name), "")
        shown = msgspec.json.decode(text, type=_Annotation)
    except (msgspec.DecodeError, RecursionError):
        return None
    return None if shown["stage"] == NO_STAGE else dict(shown)


def _verdict(
    rule_set: RuleSet,
    figures: Mapping[str, BudgetFigures],
    tasks: Sequence[Task],
    stage: str,
    staged: StagedPod | None,
    expires_at: int | None,
) -> RuleSetVerdict:
    budgets = _budgets(rule_set, figures, stage)
    if not staged:
        return RuleSetVerdict.not_in_stage(rule_set, stage, budgets)
    if staged.passed:
        code, reason = pb.VERDICT_PASSED, "passed"
    elif staged.pending:
        code, reason = pb.VERDICT_PENDING, staged.reason
    else:
        code, reason = pb.VERDICT_BLOCKED, refusal_of(staged, figures)
    if expires_at and staged.pass_end:
        expires_at = min(expires_at, int(staged.pass_end.at))
    task_ids = [t.id for t in tasks if t.key == staged.entry.task_key and t.id]
    return RuleSetVerdict(rule_set, code, reason, staged, budgets, task_ids, expires_at)


def _budgets(
    rule_set: RuleSet, figures: Mapping[str, BudgetFigures], stage: str
) -> list[pb.Budget]:
    return [
        pb.Budget(
            rule_name=rule.name,
            base=budget.base,
            max_unavailable=_clamp_int64(budget.max_unavailable),
            min_available=_clamp_int64(budget.min_available),
            down=budget.down,
            holders=budget.holders,
            missing=budget.missing,
        )
        for rule in rule_set.of_stage(stage)
        if (budget := figures.get(rule.name))
    ]


def transition_of(pod: Object, stage: str, verdicts: Sequence[RuleSetVerdict]) -> pb.Transition:
    """The worst verdict decides."""
    codes = (verdict.code for verdict in verdicts)
    worst = min(codes, key=_WORST_FIRST.index, default=pb.VERDICT_NO_RULES)
    messages = [verdict.message for verdict in verdicts if verdict.code == worst]
    transition = pb.Transition(
        verdict=worst,
        stage=stage,
        pod_uid=uid_of(pod),
        message="; ".join(messages) or "no PodTransitionRule selects the pod, nor any policy",
        in_stage=all(verdict.staged for verdict in verdicts),
        in_stage_and_passed=worst in (pb.VERDICT_PASSED, pb.VERDICT_NO_RULES),
        states=[_state(each) for each in sorted(verdicts, key=lambda each: each.rule_set.rank)],
    )
    if worst in _RETRY_SECONDS:
        transition.retry_after.FromSeconds(_RETRY_SECONDS[worst])
    if expiries := [verdict.expires_at for verdict in verdicts if verdict.expires_at]:
        transition.expires_at.FromSeconds(min(expiries))
    return transition


def _state(verdict: RuleSetVerdict) -> pb.RuleSetState:
    staged = verdict.staged
    return pb.RuleSetState(
        name=verdict.rule_set.name,
        kind=verdict.rule_set.kind.name,
        generation=verdict.rule_set.generation,
        observed_generation=verdict.rule_set.observed_generation,
        verdict=verdict.code,
        detail=ParseDict(detail_of(staged), pb.TransitionDetail()) if staged else None,
        budgets=verdict.budgets,
        task_ids=verdict.task_ids,
    )


def _clamp_int64(number: int) -> int:
    return max(-(1 << 63), min(number, (1 << 63) - 1))
