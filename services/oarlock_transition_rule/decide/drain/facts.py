"""What the forecast of one namespace's drain is made from, and what it comes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from oarlock.keys import Object
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.workloads import Owners


@dataclass(frozen=True)
class NamespaceFacts:
    """No budget reaches beyond a namespace, so each has a forecast of its own."""

    evicted: Sequence[Object]
    """The pods that the drain asks for."""
    pods: Sequence[Object] = ()
    """All of the namespace's. None are needed if nothing selects an evicted one."""
    owners: Owners = field(default_factory=Owners)
    """Of all the pods, and those that the ledgers remember."""
    pod_budgets: Sequence[Object] = ()
    rule_sets: Sequence[RuleSet] = ()
    """Those that the guard enforces, sorted by rank."""
    pauses: Mapping[str, str] = field(default_factory=dict)
    """Why a rule set is paused, by its `str`."""
    approvals: Sequence[Object] = ()
    replica_sets: Sequence[Object] = ()
    deployments: Sequence[Object] = ()
    """They and the ReplicaSets are needed only for a surge."""


class Cause(Enum):
    """What a refused pod waits for."""

    BUDGET = auto()
    TIME = auto()
    PERSON = auto()
    APPROVAL_SERVER = auto()
    SURGE = auto()
    LABELS = auto()
    PAUSE = auto()
    FAULT = auto()


@dataclass(frozen=True)
class Hold:
    """A refusal of an eviction."""

    cause: Cause
    kind: str
    name: str
    rule: str
    reason: str
    until: float | None = None
    """When time alone may end it."""

    @property
    def source(self) -> tuple[str, str, str]:
        return self.kind, self.name, self.rule


class Moment(NamedTuple):
    """When a wave is. Only a wait for a time moves the clock: nothing tells how long pods take."""

    time: float
    waves_before: int
    """How many the namespace has had at that time."""


@dataclass
class PodForecast:
    pod: Object
    goes_at: Moment | None = None
    waits: dict[tuple[str, str, str], Hold] = field(default_factory=dict)
    """One refusal of each rule, by its source."""
    blocker: Hold | None = None
    """What refused it last, or keeps it after its eviction. None once it has gone."""

    def wait_for(self, hold: Hold) -> None:
        """One that names a time says more, as of a zone that goes on to cool down."""
        known = self.waits.setdefault(hold.source, hold)
        if hold.until and not known.until:
            self.waits[hold.source] = hold


@dataclass
class NamespaceForecast:
    pods: list[PodForecast]
    assumptions: set[str] = field(default_factory=set)
    unplaced: list[str] = field(default_factory=list)
    """The names of the pods whose replacements find no node."""
    starting: list[str] = field(default_factory=list)
    """The names of the new pods on other nodes that are not Ready, under a budget that blocks."""
    is_cut_short: bool = False
    """It has too many waves, so nothing is known of the pods that have not gone."""
