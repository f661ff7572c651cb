"""How far to raise each container, so that the pod is still admitted and can be put back."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Self

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_cpu_boost.model.boost import MAX_CPU, Boost, ContainerPolicy
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.cpu import Amounts, containers_cpu
from oarlock_cpu_boost.model.figures.reasons import Reason, Shortfall
from oarlock_cpu_boost.model.pod_resources import PodResources

_MAX_MILLIS = 10**9
"""A million cores. A percentage has no maximum, and must not overflow the scheduler's sums."""
_MAX_CONTAINERS = 64
"""Bounds the work: each is checked with all the others, and against every pattern."""
_MAX_NAME_LENGTH = 63
"""Of a container. The API server checks that only after the webhook."""

_NO_CONTAINER = Shortfall(Reason.NO_CONTAINER, "no container policy matches any of its containers")
_NO_CPU = Shortfall(Reason.NO_CPU, "its matching containers have no CPU request or limit")
_RESTARTS = Shortfall(Reason.RESTARTS_ON_RESIZE, "its matching containers restart on a CPU resize")
_NO_RAISE = Shortfall(Reason.NOTHING_TO_RAISE, "it has all the CPU that the boost would give it")


@dataclass
class Plan:
    """The CPU of each container that is boosted, before and after."""

    originals: dict[str, Amounts] = field(default_factory=dict)
    boosted: dict[str, Amounts] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    shortfall: Shortfall | None = None
    """The first cause for which the pod gets less than the boost asks for, or nothing."""

    @classmethod
    def skipping(cls, why: Shortfall) -> Self:
        return cls(warnings=[f"the pod is not boosted: {why.message}"], shortfall=why)


class _SkipContainer(Exception):
    """A container is left as it is."""

    def __init__(self, why: Shortfall) -> None:
        self.why = why


def plan_boost(
    pod: Object,
    boost: Boost,
    constraints: Constraints,
    *,
    remove_limits: bool = False,
    only: Container[str] | None = None,
) -> Plan:
    """`only` names the containers that may be boosted; None means all."""
    spec = pod["spec"]
    if len(spec["containers"]) + len(spec.get("initContainers") or ()) > _MAX_CONTAINERS:
        too_many = f"it has over {_MAX_CONTAINERS} containers"
        return Plan.skipping(Shortfall(Reason.TOO_LARGE, too_many))
    planner = _Planner(pod, boost, constraints, remove_limits)

    selected: list[tuple[str, ContainerPolicy]] = []
    passed_over = _NO_CONTAINER
    for container in spec["containers"]:
        name = container["name"]
        if only is not None and name not in only:
            continue
        if not name or len(name) > _MAX_NAME_LENGTH:
            continue
        if not (policy := boost.policy_for(name)):
            continue
        if not any(planner.cpu[name]):
            passed_over = _NO_CPU
        elif _restarts_on_resize(container):
            passed_over = _RESTARTS
        else:
            selected.append((name, policy))
    if not selected:
        return Plan(shortfall=passed_over)

    if obstacle := _why_not_resizable(pod):
        return Plan.skipping(Shortfall(Reason.NOT_RESIZABLE, obstacle))
    if refusal := planner.why_refused_unboosted():
        return Plan.skipping(refusal)
    for name, policy in selected:
        planner.add(name, policy)
    plan = planner.plan
    if plan.boosted == plan.originals:
        plan.shortfall = plan.shortfall or _NO_RAISE
    return plan


def _restarts_on_resize(container: Object) -> bool:
    return any(
        policy.get("resourceName") == "cpu" and policy.get("restartPolicy") == "RestartContainer"
        for policy in container.get("resizePolicy") or ()
    )


def _why_not_resizable(pod: Object) -> str:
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
        """With the plan so far applied."""
        self._pod = pod
        self._boost = boost
        self._constraints = constraints
        self._resources = PodResources(pod)
        self._qos_class = self._resources.qos_class(self.cpu)
        self._unboosted_total = self._resources.total_cpu(self.cpu)
        self._remove_limits = remove_limits and self._qos_class != "Guaranteed"
        self._ceiling = min(boost.max_cpu or _MAX_MILLIS, _MAX_MILLIS)

    def why_refused_unboosted(self) -> Shortfall | None:
        """A boost must not get a pod in whose original CPU the server would refuse at revert."""
        for name, (request, limit) in self.cpu.items():
            if (request or 0) < 0 or (limit is not None and (request or 0) > limit):
                return Shortfall(Reason.INVALID_CPU, f"the CPU of container {name} is not valid")
        return self._violation(self.cpu)

    def add(self, name: str, policy: ContainerPolicy) -> None:
        """Boost one container as far as is allowed, or warn that it is skipped."""
        original = self.cpu[name]
        try:
            asked = policy.raised(original)
            if self._boost.limits_only:
                asked = asked._replace(request=original.request)
            wanted = self._wanted(name, asked)
            allowed, cause = self._lowered_to_fit(wanted, original)
            self._require_same_qos_class(name, allowed)
            if violation := self._violation({**self.cpu, name: allowed}):
                raise _SkipContainer(violation)
        except _SkipContainer as skip:
            self._warn(f"container {name} is not boosted", skip.why)
            return
        if cause:
            self._warn(f"container {name} gets {allowed} CPU, not {wanted}", cause)
        elif self._boost.max_cpu and _capped(asked, original, self._ceiling) != asked:
            # With no warning, since the boost itself asks for it.
            message = f"container {name} gets {allowed} CPU, not {asked}: {MAX_CPU} allows no more"
            self.plan.shortfall = self.plan.shortfall or Shortfall(Reason.MAX_CPU, message)
        self.plan.originals[name] = original
        self.plan.boosted[name] = allowed
        self.cpu[name] = allowed

    def _warn(self, effect: str, cause: Shortfall) -> None:
        message = f"{effect}: {cause.message}"
        self.plan.warnings.append(message)
        self.plan.shortfall = self.plan.shortfall or Shortfall(cause.reason, message)

    def _wanted(self, name: str, asked: Amounts) -> Amounts:
        """What the container's policy asks for, after `max-cpu` and the settings."""
        original = self.cpu[name]
        wanted = _capped(asked, original, self._ceiling)
        self._require_same_qos_class(name, wanted)
        if not self._remove_limits or original.limit is None:
            return wanted

        unlimited = wanted._replace(limit=None)
        must_keep_limit = self._constraints.need_limits or self._boost.max_cpu
        if not must_keep_limit and self._keeps_qos_class(name, unlimited):
            return unlimited
        if wanted.request and wanted.limit and wanted.request > wanted.limit:
            # The limit was not meant to hold the request back, so it stays as far above it.
            headroom = original.limit - (original.request or 0)
            wanted = wanted._replace(limit=wanted.request + headroom)
            return _capped(wanted, original, self._ceiling)
        return wanted

    def _lowered_to_fit(self, cpu: Amounts, original: Amounts) -> tuple[Amounts, Shortfall | None]:
        """Lowered to what one container may have, and what lowered it."""
        cause = None
        if cpu.request and cpu.limit and cpu.request > cpu.limit:
            cpu = cpu._replace(request=cpu.limit)
            cause = Shortfall(Reason.OWN_LIMIT, "a request cannot exceed its limit")
        for cpu_range in self._constraints.ranges:
            if cpu_range.per_pod:
                continue
            lowered = _capped(cpu, original, cpu_range.maximum or _MAX_MILLIS)
            if cpu_range.max_ratio and lowered.request:
                lowered = _capped(lowered, original, lowered.request * cpu_range.max_ratio // 1000)
            if lowered != cpu:
                message = f"the LimitRange {cpu_range.name} allows no more"
                cpu, cause = lowered, Shortfall(Reason.LIMIT_RANGE, message)
        return cpu, cause

    def _keeps_qos_class(self, name: str, cpu: Amounts) -> bool:
        return self._resources.qos_class({**self.cpu, name: cpu}) == self._qos_class

    def _require_same_qos_class(self, name: str, cpu: Amounts) -> None:
        if not self._keeps_qos_class(name, cpu):
            message = f"with {cpu} CPU the pod's QoS class would no longer be {self._qos_class}"
            raise _SkipContainer(Shortfall(Reason.QOS_CLASS, message))

    def _violation(self, cpu: dict[str, Amounts]) -> Shortfall | None:
        total = self._resources.total_cpu(cpu)
        return self._constraints.violation(self._pod, cpu.values(), total, self._unboosted_total)


def _capped(raised: Amounts, original: Amounts, ceiling: int) -> Amounts:
    """No value above the ceiling, yet none below its original."""

    def cap(amount: int | None, floor: int | None) -> int | None:
        return None if amount is None else max(min(amount, ceiling), floor or 0)

    return Amounts(cap(raised.request, original.request), cap(raised.limit, original.limit))
