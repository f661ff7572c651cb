"""What a decision is made from, and what it comes to."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from oarlock.keys import Object
from oarlock_transition_rule.decide.approval_tasks import Replica
from oarlock_transition_rule.decide.availability import Availability
from oarlock_transition_rule.decide.budget import Budget, BudgetFigures
from oarlock_transition_rule.decide.neighbours import Neighbour
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.ledger import Entry, Ledger, Workload
from oarlock_transition_rule.model.policy.disruption_approvals import DisruptionApproval
from oarlock_transition_rule.model.policy.surge_view import Move, SurgeView
from oarlock_transition_rule.model.policy.zone_budget import NodeZones
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.rules import Rule, RuleType
from oarlock_transition_rule.model.workloads import Owners

NOT_EVALUATED = "the pod has not been evaluated yet"
LEDGER_FULL = "the ledger is full until other pods leave their stage"


@dataclass(frozen=True)
class Environment:
    """What is the same for every decision of one replica."""

    extensions: Extensions
    replica: Replica
    long_hold_seconds: float
    replacement_seconds: float
    skipped_types: Sequence[str] = ()
    surge: bool = False
    """The setting of that name."""
    system_namespace: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Snapshot:
    """What was read for one decision."""

    rule_set: RuleSet
    ledger: Ledger
    pods: Sequence[Object]
    """Those that the rule set selects."""
    owners: Owners = field(default_factory=Owners)
    neighbours: Sequence[Neighbour] = ()
    unguarded: str = field(default="", kw_only=True)
    """For a policy, why the guard does not act in its namespace."""
    nodes: NodeZones = field(default_factory=NodeZones)
    disruption_approvals: Mapping[str, DisruptionApproval] = field(default_factory=dict)
    """The newest for each pod UID."""
    surges: SurgeView = field(default_factory=SurgeView)


class PlannedEvent(NamedTuple):
    reason: str
    message: str


@dataclass
class Plan:
    """The new ledger, and the verdict on each pod that is in a stage."""

    ledger: Ledger
    staged_pods: list[StagedPod]
    budgets: dict[str, Budget] = field(default_factory=dict)
    """By rule name."""
    missing: dict[Workload, int] = field(default_factory=dict)
    """How many pods each workload lacks."""
    available: Set[str] = frozenset()
    """The UIDs of the pods that are available, if there is a budget."""
    long_holds: list[StagedPod] = field(default_factory=list)
    """The pods that have had a slot for long, and are yet to be reported."""
    warnings: list[PlannedEvent] = field(default_factory=list)
    """The other Warning Events that are due."""
    notices: list[PlannedEvent] = field(default_factory=list)
    """The Events of the type Normal that are due."""
    timers: list[float] = field(default_factory=list)
    """When time alone may change what a step has decided."""
    moves: list[Move] = field(default_factory=list)
    """The pods to release or to return, once the ledger is stored."""
    awaited: list[Object] = field(default_factory=list)
    """The pods that a surge waits for: starting replacements, and those whose surge is ahead."""
    wake_at: float | None = None
    """When to decide again, even if nothing changes."""
    recheck_at: float | None = None
    """The same, if every request is renewed in time."""

    @cached_property
    def figures(self) -> dict[str, BudgetFigures]:
        """Cached, since it goes through every pod. Ask only once the plan is finished."""
        return {name: budget.figures for name, budget in self.budgets.items()}

    def find(self, uid: str, stage: str) -> StagedPod | None:
        for staged in self.staged_pods:
            if staged.entry.uid == uid and staged.entry.stage == stage:
                return staged
        return None


@dataclass
class Decision:
    """A plan in the making. A pod counts as passed until a rule holds it, then meets no more."""

    snapshot: Snapshot
    plan: Plan
    availability: Availability
    environment: Environment
    now: float
    grant: bool
    """False if the plan is only to show what is stored."""
    preview: bool = False
    """It answers a dry run of an eviction or a delete."""

    def hold_unless_preview(self, staged: StagedPod, rule: str, reason: str) -> None:
        """For what comes only after a real request, such as an approval or a replacement."""
        if self.preview:
            staged.unmet.append((rule, reason))
        else:
            staged.hold(rule, reason)

    def is_long_hold(self, entry: Entry) -> bool:
        since = entry.slot_since
        return bool(since) and self.now >= since + self.environment.long_hold_seconds

    def run_rules(
        self,
        stage: str,
        type_: RuleType,
        queue: list[StagedPod],
        judge: Callable[[Rule, list[StagedPod]], None],
    ) -> None:
        """`judge` gets each rule of the type with the pods that reach it, and holds some."""
        for rule in self.snapshot.rule_set.of_stage(stage, type_):
            candidates = [staged for staged in queue if self.reaches(staged, rule)]
            judge(rule, candidates)
            for staged in candidates:
                if staged.passed:
                    staged.passed_rules.append(rule.name)

    def reaches(self, staged: StagedPod, rule: Rule) -> bool:
        """Whether the rule is to judge the pod. One that applies but cannot judge it holds it."""
        try:
            if not (staged.passed and rule.applies_to(staged.pod, self.environment.extensions)):
                return False
        except ExtensionFailed as error:
            staged.hold(rule.name, str(error), pending=True)
            return False
        if rule.fault:
            staged.hold(rule.name, rule.fault)
        elif rule.type != "labelCheck" and not staged.recorded:
            staged.hold(rule.name, LEDGER_FULL, pending=True)
        return staged.passed


@dataclass(frozen=True)
class Evaluation:
    """A plan, with the snapshot and the time that it was made from."""

    snapshot: Snapshot
    plan: Plan
    obj: Object
    """The rule set, as last read or written."""
    now: float
