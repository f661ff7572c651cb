"""How far to raise each container, so that the pod is still admitted and can be put back."""

from collections.abc import Container
from dataclasses import dataclass, field

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_cpu_boost.model.boost import Boost, ContainerPolicy
from oarlock_cpu_boost.model.cpu import Amounts, Footprint, containers_cpu
from oarlock_cpu_boost.model.quotas import Constraints

_MOST_MILLIS = 10**9
"""A million cores. A percentage has no maximum, and must not overflow the scheduler's sums."""
_MOST_CONTAINERS = 64
"""Each is judged with all the others, and against every pattern."""
_LONGEST_NAME = 63
"""Of a container. The API server checks that only after the webhook."""


@dataclass
class Plan:
    originals: dict[str, Amounts] = field(default_factory=dict)
    boosted: dict[str, Amounts] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class _Skip(Exception):
    """Why a container is left as it is."""


def plan_boost(
    pod: Object,
    boost: Boost,
    constraints: Constraints,
    *,
    remove_limits: bool = False,
    only: Container[str] | None = None,
) -> Plan:
    spec = pod["spec"]
    if len(spec["containers"]) + len(spec.get("initContainers") or ()) > _MOST_CONTAINERS:
        return Plan(warnings=[f"the pod is not boosted: it has over {_MOST_CONTAINERS} containers"])
    planner = _Planner(pod, boost, constraints, remove_limits)
    wanted = [
        (name, policy)
        for container in spec["containers"]
        if (name := container["name"]) and (only is None or name in only)
        if len(name) <= _LONGEST_NAME
        if any(planner.cpu[name]) and not _restarts_on_resize(container)
        if (policy := boost.policy_for(name))
    ]
    if wanted and (obstacle := _never_resized(pod) or planner.refused_as_it_is()):
        return Plan(warnings=[f"the pod is not boosted: {obstacle}"])
    for name, policy in wanted:
        planner.add(name, policy)
    return planner.plan


def _restarts_on_resize(container: Object) -> bool:
    return any(
        policy.get("resourceName") == "cpu" and policy.get("restartPolicy") == "RestartContainer"
        for policy in container.get("resizePolicy") or ()
    )


def _never_resized(pod: Object) -> str:
    spec = pod["spec"]
    if "windows" in (dig(spec, "os", "name"), dig(spec, "nodeSelector", "kubernetes.io/os")):
        return "Windows pods cannot be resized back"
    if spec.get("resources") is not None:
        return "pods with spec.resources cannot be resized back"
    if "kubernetes.io/config.mirror" in annotations(pod):
        return "static pods cannot be resized back"
    return ""


class _Planner:
    """Raises containers one by one, each on top of the changes before it."""

    def __init__(
        self, pod: Object, boost: Boost, constraints: Constraints, remove_limits: bool
    ) -> None:
        self.plan = Plan()
        self.cpu = containers_cpu(pod)
        self._pod = pod
        self._boost = boost
        self._constraints = constraints
        self._footprint = Footprint(pod)
        self._qos_class = self._footprint.qos_class(self.cpu)
        self._unboosted = self._footprint.total(self.cpu)
        self._unlimited = remove_limits and self._qos_class != "Guaranteed"

    def refused_as_it_is(self) -> str:
        """A boost must not get a pod in whose original CPU the server would refuse at revert."""
        for name, (request, limit) in self.cpu.items():
            if (request or 0) < 0 or (limit is not None and (request or 0) > limit):
                return f"the CPU of container {name} is not valid"
        return self._objection(self.cpu)

    def add(self, name: str, policy: ContainerPolicy) -> None:
        try:
            boosted = self._raised(name, policy)
        except _Skip as why:
            self.plan.warnings.append(f"container {name} is not boosted: {why}")
        else:
            self.plan.originals[name] = self.cpu[name]
            self.plan.boosted[name] = self.cpu[name] = boosted

    def _raised(self, name: str, policy: ContainerPolicy) -> Amounts:
        old, boost = self.cpu[name], self._boost
        ceiling = min(boost.max_cpu or _MOST_MILLIS, _MOST_MILLIS)
        new = policy.raised(old)
        if boost.limits_only:
            new = new._replace(request=old.request)
        new = _capped(new, old, ceiling)
        self._require_same_class(name, new)

        if self._unlimited and old.limit is not None:
            bare = new._replace(limit=None)
            must_keep = self._constraints.need_limits or boost.max_cpu
            if not must_keep and self._keeps_class(name, bare):
                new = bare
            elif new.request and new.limit and new.request > new.limit:
                # The limit was not meant to hold the request back, so it keeps its lead instead.
                lead = old.limit - (old.request or 0)
                new = _capped(new._replace(limit=new.request + lead), old, ceiling)

        fitted, cause = self._fitted(new, old)
        self._require_same_class(name, fitted)
        if objection := self._objection({**self.cpu, name: fitted}):
            raise _Skip(objection)
        if cause:
            self.plan.warnings.append(f"container {name} gets {fitted} CPU, not {new}: {cause}")
        return fitted

    def _fitted(self, new: Amounts, old: Amounts) -> tuple[Amounts, str]:
        """Lowered to what one container may have, and what lowered it."""
        cause = ""
        if new.request and new.limit and new.request > new.limit:
            new, cause = new._replace(request=new.limit), "a request cannot exceed its limit"
        for entry in self._constraints.ranges:
            if entry.per_pod:
                continue
            lowered = _capped(new, old, entry.most or _MOST_MILLIS)
            if entry.ratio and lowered.request:
                lowered = _capped(lowered, old, lowered.request * entry.ratio // 1000)
            if lowered != new:
                new, cause = lowered, f"the LimitRange {entry.name} allows no more"
        return new, cause

    def _keeps_class(self, name: str, cpu: Amounts) -> bool:
        return self._footprint.qos_class({**self.cpu, name: cpu}) == self._qos_class

    def _require_same_class(self, name: str, cpu: Amounts) -> None:
        if not self._keeps_class(name, cpu):
            raise _Skip(f"with {cpu} CPU the pod's QoS class would no longer be {self._qos_class}")

    def _objection(self, cpu: dict[str, Amounts]) -> str:
        total = self._footprint.total(cpu)
        return self._constraints.objection(self._pod, cpu.values(), total, self._unboosted)


def _capped(new: Amounts, old: Amounts, ceiling: int) -> Amounts:
    """No value above the ceiling, yet none below its original."""
    return Amounts(
        *(
            None if raised is None else max(min(raised, ceiling), original or 0)
            for raised, original in zip(new, old, strict=True)
        )
    )
