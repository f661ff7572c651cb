"""What a decision is made from, and what it comes to."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from oarlock.keys import Object
from oarlock_transition_rule.decide.approval_tasks import Replica
from oarlock_transition_rule.decide.budget import Budget, BudgetFigures
from oarlock_transition_rule.decide.neighbours import Neighbour
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import Ledger, Workload
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.workloads import Owners


@dataclass(frozen=True)
class Environment:
    """What is the same for every decision of one replica."""

    extensions: Extensions
    replica: Replica
    long_hold_seconds: float
    replacement_seconds: float
    skipped_types: Sequence[str] = ()


@dataclass(frozen=True)
class Snapshot:
    """What was read for one decision."""

    rule_set: RuleSet
    ledger: Ledger
    pods: Sequence[Object]
    """Those that the rule set selects."""
    owners: Owners = field(default_factory=Owners)
    neighbours: Sequence[Neighbour] = ()


class WarningEvent(NamedTuple):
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
    warnings: list[WarningEvent] = field(default_factory=list)
    """The other Events that are due."""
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


@dataclass(frozen=True)
class Evaluation:
    """A plan, with the snapshot and the time that it was made from."""

    snapshot: Snapshot
    plan: Plan
    obj: Object
    """The rule set, as last read or written."""
    now: float
