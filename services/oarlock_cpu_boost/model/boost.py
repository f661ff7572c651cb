"""What a boost of either kind asks for."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from oarlock import pause
from oarlock.keys import Key, Object
from oarlock.objects import annotations, labels
from oarlock.selectors import Selector
from oarlock_cpu_boost.model.cpu import Amounts
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST, label_value
from oarlock_cpu_boost.model.patterns import NameMatcher

MAX_CPU = "oarlock.dev/max-cpu"
LIMITS_ONLY = "oarlock.dev/limits-only"
CONTROL_PERCENT = "oarlock.dev/control-percent"


@dataclass(frozen=True)
class ContainerPolicy:
    """One entry of `containerPolicies`."""

    matches: NameMatcher
    percentage: int
    """Zero where the values are fixed."""
    fixed: Amounts

    def raised(self, cpu: Amounts) -> Amounts:
        return Amounts(
            self._raise(cpu.request, self.fixed.request), self._raise(cpu.limit, self.fixed.limit)
        )

    def _raise(self, old: int | None, target: int | None) -> int | None:
        if old is None:
            return None
        if self.percentage:
            exact = Fraction(old * (100 + self.percentage), 100)
            return math.ceil(exact / 10) * 10  # up to a multiple of 10m
        return max(old, target or 0)


@dataclass
class Boost:
    """What a boost asks for at admission, and what is wrong with it."""

    obj: Object
    selector: Selector | None = None
    namespace_selector: Selector | None = None
    """Of a cluster boost. Either selector is None if it is faulty."""
    policies: list[ContainerPolicy] = field(default_factory=list)
    max_cpu: int | None = None
    limits_only: bool = False
    control_percent: int = 0
    policy_hash: str = ""
    """Changes with what the boost does to a pod, and not with which pods it selects."""
    problems: list[tuple[str, str]] = field(default_factory=list)
    """Each a field, and why the boost is refused for it."""
    warnings: list[str] = field(default_factory=list)
    unusable: str = ""
    """Why it boosts nothing."""

    @property
    def name(self) -> str:
        name: str = self.obj["metadata"].get("name", "")
        return name

    @property
    def uid(self) -> str:
        uid: str = self.obj["metadata"].get("uid", "")
        return uid

    @property
    def is_cluster_wide(self) -> bool:
        return self.obj.get("kind") == CLUSTER_BOOST.name

    @cached_property
    def precedence(self) -> tuple[bool, str, str]:
        """Of the boosts that select a pod, the lowest wins."""
        return self.is_cluster_wide, self.obj["metadata"].get("creationTimestamp", ""), self.name

    @property
    def key(self) -> Key:
        if self.is_cluster_wide:
            return Key("", CLUSTER_BOOST, self.name)
        return Key(self.obj["metadata"].get("namespace", ""), BOOST, self.name)

    @property
    def label(self) -> str:
        """The value of the label on its pods."""
        return label_value(self.key)

    @property
    def title(self) -> str:
        return f"{self.key.kind.name} {self.name}"

    @property
    def version(self) -> object:
        """Changes when the boost is edited or replaced, and not with its status."""
        return self.obj["metadata"].get("uid"), self.obj["metadata"].get("generation")

    @property
    def paused(self) -> bool:
        return pause.ANNOTATION in annotations(self.obj)

    def selects_namespace(self, namespace: Object) -> bool:
        """A namespaced boost is only ever asked about its own."""
        if self.namespace_selector:
            return self.namespace_selector.matches(labels(namespace))
        return not self.is_cluster_wide

    def policy_for(self, container: str) -> ContainerPolicy | None:
        return next((policy for policy in self.policies if policy.matches(container)), None)
