"""A budget's slots: how many pods it lets be away at once, and who uses them."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import msgspec

from oarlock.errors import InvalidInput, OarlockError
from oarlock.keys import Key, Object
from oarlock.selectors import Selector
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist, NoAnswer
from oarlock_cli.facts.drains.rule_sets import BUDGET_TYPES, PodVerdict, Rule, RuleSet
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.objects.transitions import CONTROLLER
from oarlock_cli.facts.shapes import Condition, Metadata, Shape, condition_of

_CHECK_SECONDS = 10
_RECOUNT_SECONDS = 15
"""A pod can go down with no change to the rule set, if nobody waits."""


@dataclass(frozen=True)
class Slots:
    pods: int
    """Those that the budget covers, with the missing ones."""
    limit: int
    granted: int
    down: int
    missing: int = 0

    @classmethod
    def of(cls, budget: pb.Budget) -> Self:
        limit = min(budget.max_unavailable, budget.base - budget.min_available, budget.base)
        return cls(budget.base, max(limit, 0), budget.holders, budget.down, budget.missing)

    @property
    def used(self) -> int:
        return self.granted + self.down + self.missing

    @property
    def free(self) -> int:
        return max(self.limit - self.used, 0)

    @property
    def excess(self) -> int:
        """Pods go down without asking, so more can be away than the limit allows."""
        return max(self.used - self.limit, 0)


@dataclass(frozen=True)
class RuleBudget:
    rule: Rule
    holders: tuple[PodVerdict, ...]
    slots: Slots | None = None
    counted_at: datetime | None = None
    problem: str = ""
    """Why there are no `slots`."""


async def count_slots(
    session: Session, answers: KeptAnswers, rule_set: RuleSet
) -> list[RuleBudget]:
    """The status names the holders. Only transition-rule knows who is down or missing."""
    rules = [rule for rule in rule_set.rules if rule.type in BUDGET_TYPES]
    return [await _count(session, answers, rule_set, rule) for rule in rules]


async def _count(
    session: Session, answers: KeptAnswers, rule_set: RuleSet, rule: Rule
) -> RuleBudget:
    holders = rule_set.holders(rule)
    if not rule_set.some_pods:
        return RuleBudget(rule, holders, problem="its status names no pod")
    try:
        answer = await answers.get(
            ("slots", rule_set.key, rule.stage),
            lambda: _check(session, rule_set, rule.stage),
            seconds=_RECOUNT_SECONDS,
            version=rule_set.version,
        )
    except OarlockError as error:
        return RuleBudget(rule, holders, problem=describe_with_remedy(error))
    for budget in answer.value.budgets:
        if budget.rule_name == rule.name:
            return RuleBudget(rule, holders, Slots.of(budget), answer.read_at)
    return RuleBudget(rule, holders, problem=f"{CONTROLLER} has no figures for this rule")


async def _check(session: Session, rule_set: RuleSet, stage: str) -> pb.RuleSetState:
    """A check of any pod that it selects comes with its figures."""
    key = rule_set.key
    for pod in rule_set.some_pods:
        request = pb.CheckRequest(namespace=key.namespace, pod=pod, stage=stage)
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                answer = await session.ask_service(CONTROLLER, request, pb.CheckResponse)
        except TimeoutError:
            raise NoAnswer(f"{CONTROLLER} gave no answer in {_CHECK_SECONDS}s") from None
        except DoesNotExist:  # it has left meanwhile
            continue
        for state in answer.transition.states:
            # A replica from before policies names no kind.
            if state.name == key.name and state.kind in ("", key.kind.name):
                return state
    raise DoesNotExist("the pods that its status names have left")


class _PodBudgetSpec(Shape, frozen=True):
    selector: Object | None = None


class _PodBudgetStatus(Shape, frozen=True):
    observed_generation: int = 0
    expected_pods: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, datetime] = msgspec.field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class _StoredPodBudget(Shape, frozen=True):
    metadata: Metadata
    spec: _PodBudgetSpec = _PodBudgetSpec()
    status: _PodBudgetStatus = _PodBudgetStatus()


@dataclass(frozen=True)
class PodBudget:
    """A PodDisruptionBudget, which the API server asks after the rule sets have passed a pod."""

    key: Key
    selector: Selector | None
    slots: Slots
    leaving: tuple[str, ...]
    """The pods whose eviction it has allowed, and that are still there."""
    allows_none: bool
    caveat: str

    @classmethod
    def of(cls, obj: Object) -> Self:
        stored = msgspec.convert(obj, _StoredPodBudget)
        status, granted = stored.status, len(stored.status.disrupted_pods)
        pods = max(status.expected_pods, status.current_healthy + granted)
        is_evaluated = status.observed_generation == stored.metadata.generation
        allowed = max(status.disruptions_allowed, 0) if is_evaluated else 0
        # Only `allowed` decides, and it is 0 where pods cannot be counted, as bare ones cannot.
        limit = min(pods - status.desired_healthy, pods - status.current_healthy + allowed)
        slots = Slots(
            pods=pods,
            limit=max(limit, 0),
            granted=granted,
            down=pods - status.current_healthy - granted,
        )
        return cls(
            Key.of(obj),
            _selector(stored.spec.selector),
            slots,
            tuple(sorted(status.disrupted_pods)),
            allows_none=not allowed,
            caveat=_pod_budget_caveat(stored),
        )

    def holds(self, namespace: str, labels: dict[str, str]) -> bool:
        """Whether it would now refuse the eviction of a Ready pod with these labels."""
        is_concerned = self.allows_none and namespace == self.key.namespace
        return bool(is_concerned and self.selector is not None and self.selector.matches(labels))


def _selector(spec: Object | None) -> Selector | None:
    """An absent or invalid one selects no pod, and an empty one selects them all."""
    try:
        return None if spec is None else Selector.from_spec(spec)
    except InvalidInput:
        return None


def _pod_budget_caveat(stored: _StoredPodBudget) -> str:
    allowed = condition_of(stored.status.conditions, "DisruptionAllowed")
    if allowed.reason == "SyncFailed":
        return f"Kubernetes cannot count its pods, and refuses their evictions: {allowed.message}"
    if stored.status.observed_generation != stored.metadata.generation:
        return "Kubernetes refuses these evictions until it has evaluated the latest spec."
    return ""
