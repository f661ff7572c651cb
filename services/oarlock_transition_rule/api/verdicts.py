"""Where one pod stands with a rule set, and with all of them: the answer of gRPC and the guard."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import msgspec
from google.protobuf.json_format import ParseDict

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.decide.availability import uid_of
from oarlock_transition_rule.decide.planner import NOT_EVALUATED, Plan
from oarlock_transition_rule.decide.staging import MOST_REQUESTS, Request, Stay
from oarlock_transition_rule.decide.status import detail_of
from oarlock_transition_rule.model.names import NO_STAGE, detail_annotation
from oarlock_transition_rule.model.rule_set import RuleSet

_WORST_FIRST = (pb.VERDICT_BLOCKED, pb.VERDICT_PENDING, pb.VERDICT_NOT_IN_STAGE, pb.VERDICT_PASSED)
_RETRY_SECONDS = {pb.VERDICT_BLOCKED: 5, pb.VERDICT_PENDING: 1}


class _Annotation(TypedDict):
    stage: str
    passed: bool


@dataclass(frozen=True)
class Standing:
    rule_set: RuleSet
    verdict: "pb.Verdict.ValueType"
    reason: str = ""
    stay: Stay | None = None
    """Only if the verdict follows from it."""
    budgets: Sequence[pb.Budget] = ()
    task_ids: Sequence[str] = ()
    expires: int | None = None

    @classmethod
    def pending(cls, rule_set: RuleSet, reason: str) -> "Standing":
        return cls(rule_set, pb.VERDICT_PENDING, reason)

    @property
    def message(self) -> str:
        rule = f", rule {self.stay.held_by}" if self.stay and self.stay.held_by else ""
        return one_line(f"PodTransitionRule {self.rule_set.name}{rule}: {self.reason}")


def stay_in(plan: Plan, uid: str, stage: str) -> Stay | None:
    return next((s for s in plan.stays if (s.entry.uid, s.entry.stage) == (uid, stage)), None)


def after_request(rule_set: RuleSet, plan: Plan, request: Request) -> Standing:
    """By a plan that was made with the request, and stored."""
    stay = stay_in(plan, request.uid, request.stage)
    if stay and request.id not in stay.entry.requests:
        return Standing.pending(rule_set, f"the pod has {MOST_REQUESTS} open requests already")
    expires = stay.entry.requests[request.id] if stay and stay.recorded else None
    return _standing(rule_set, plan, request.stage, stay, expires)


def as_stored(rule_set: RuleSet, plan: Plan, pod: Object, stage: str) -> Standing:
    """By a plan that granted nothing. It passes only what has also been published."""
    stay = stay_in(plan, uid_of(pod), stage)
    if not stay:
        return _standing(rule_set, plan, stage, None, None)
    if rule_set.observed_generation != rule_set.generation:
        return Standing.pending(rule_set, "its latest spec has not been evaluated yet")
    details = dig(rule_set.obj, "status", "details", default=())
    shown = next((detail for detail in details if detail.get("name") == stay.name), None)
    shown = shown or _annotated(rule_set, pod)  # the status may have had no room for it
    if not shown or (stay.passed and shown.get("stage") == stage and not shown["passed"]):
        return Standing.pending(rule_set, NOT_EVALUATED)
    expires = None if stay.entry.marks else max(stay.entry.requests.values())
    return _standing(rule_set, plan, stage, stay, expires)


def _annotated(rule_set: RuleSet, pod: Object) -> Object | None:
    try:
        text = annotations(pod).get(detail_annotation(rule_set.name), "")
        shown = msgspec.json.decode(text, type=_Annotation)
    except (msgspec.DecodeError, RecursionError):
        return None
    return None if shown["stage"] == NO_STAGE else dict(shown)


def _standing(
    rule_set: RuleSet, plan: Plan, stage: str, stay: Stay | None, expires: int | None
) -> Standing:
    budgets = [
        pb.Budget(
            rule_name=rule.name,
            base=budget.base,
            max_unavailable=_int64(budget.max_unavailable),
            min_available=_int64(budget.min_available),
            down=budget.down,
            holders=len(budget.holders),
            missing=budget.missing,
        )
        for rule in rule_set.of_stage(stage)
        if (budget := plan.budgets.get(rule.name))
    ]
    if not stay:
        reason = f"the pod is not in {stage or 'any stage'}"
        return Standing(rule_set, pb.VERDICT_NOT_IN_STAGE, reason, budgets=budgets)
    held = pb.VERDICT_PENDING if stay.pending else pb.VERDICT_BLOCKED
    verdict, reason = (pb.VERDICT_PASSED, "passed") if stay.passed else (held, stay.reason)
    tasks = [task.id for task in plan.ledger.tasks if task.claim == stay.entry.task and task.id]
    return Standing(rule_set, verdict, reason, stay, budgets, tasks, expires)


def transition_of(pod: Object, stage: str, standings: Sequence[Standing]) -> pb.Transition:
    verdicts = (standing.verdict for standing in standings)
    verdict = min(verdicts, key=_WORST_FIRST.index, default=pb.VERDICT_NO_RULES)
    deciding = [standing.message for standing in standings if standing.verdict == verdict]
    transition = pb.Transition(
        verdict=verdict,
        stage=stage,
        pod_uid=uid_of(pod),
        message="; ".join(deciding) or "no PodTransitionRule selects the pod",
        in_stage=all(standing.stay for standing in standings),
        in_stage_and_passed=verdict in (pb.VERDICT_PASSED, pb.VERDICT_NO_RULES),
        states=sorted(map(_state, standings), key=lambda state: state.name),
    )
    if verdict in _RETRY_SECONDS:
        transition.retry_after.FromSeconds(_RETRY_SECONDS[verdict])
    if expiries := [standing.expires for standing in standings if standing.expires]:
        transition.expires_at.FromSeconds(min(expiries))
    return transition


def _state(standing: Standing) -> pb.RuleSetState:
    stay = standing.stay
    return pb.RuleSetState(
        name=standing.rule_set.name,
        generation=standing.rule_set.generation,
        observed_generation=standing.rule_set.observed_generation,
        verdict=standing.verdict,
        detail=ParseDict(detail_of(stay), pb.TransitionDetail()) if stay else None,
        budgets=standing.budgets,
        task_ids=standing.task_ids,
    )


def _int64(number: int) -> int:
    return max(-(1 << 63), min(number, (1 << 63) - 1))
