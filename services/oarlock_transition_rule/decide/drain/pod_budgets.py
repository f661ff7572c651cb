"""What the eviction API makes of PodDisruptionBudgets, once their status has caught up."""

import math
from collections.abc import Sequence

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import is_terminating, is_true, labels
from oarlock_transition_rule.decide.budget import Names
from oarlock_transition_rule.decide.drain.facts import Cause, Hold
from oarlock_transition_rule.decide.drain.pods import PlannedPods
from oarlock_transition_rule.model.names import DAEMON_SET, JOB, POD_BUDGET
from oarlock_transition_rule.model.pods import is_leaving, name_of, uid_of
from oarlock_transition_rule.model.rules import parse_selector
from oarlock_transition_rule.model.workloads import Owners, is_watched, kind_of, owner_of


class PodBudget:
    def __init__(self, obj: Object) -> None:
        self.obj, self.name = obj, name_of(obj)
        self.selector, _ = parse_selector(dig(obj, "spec", "selector"), "spec.selector")

    def selects(self, pod: Object) -> bool:
        """An empty selector takes every pod, and a missing or invalid one none."""
        return self.selector is not None and self.selector.matches(labels(pod))

    def hold(self, cause: Cause, reason: str) -> Hold:
        return Hold(cause, POD_BUDGET.name, self.name, "", reason)


class Evictions:
    """Some that follow each other with no replacement becoming Ready in between."""

    def __init__(self, budgets: Sequence[PodBudget], pods: PlannedPods) -> None:
        self._budgets, self._pods = budgets, pods
        self._statuses: dict[str, _Status] = {}

    def evict(self, pod: Object) -> Hold | None:
        """Count the pod as gone, or say why it is refused."""
        budgets = [budget for budget in self._budgets if budget.selects(pod)]
        if not budgets or is_leaving(pod) or dig(pod, "status", "phase") == "Pending":
            return None
        budget, *others = budgets
        if others:
            also = Names.of([other.name for other in others])
            reason = f"the pod is also under {also}, and Kubernetes evicts no pod that is under two"
            return budget.hold(Cause.FAULT, reason)
        if budget.name not in self._statuses:
            selected = self._pods.matching(budget.selector)
            self._statuses[budget.name] = _Status(budget, selected, self._pods.owners)
        return self._statuses[budget.name].evict(pod)


class _Status:
    def __init__(self, budget: PodBudget, pods: Sequence[Object], owners: Owners) -> None:
        self._budget, self._spec = budget, budget.obj["spec"]
        self._healthy = sum(is_true(pod, "Ready") and not is_terminating(pod) for pod in pods)
        unready = [pod for pod in pods if not (is_true(pod, "Ready") or is_leaving(pod))]
        self._unready = Names.of(list(map(name_of, unready)))
        self._expected, self._desired, self._unsized = 0, 0, ""
        most, least = self._spec.get("maxUnavailable"), self._spec.get("minAvailable")
        if isinstance(least, int):
            self._expected, self._desired = len(pods), least
        elif most is not None or least is not None:
            self._expected, self._unsized = _wanted_by_owners(pods, owners)
            if most is None:
                self._desired = _pods(least, self._expected)
            else:
                self._desired = max(0, self._expected - _pods(most, self._expected))

    def evict(self, pod: Object) -> Hold | None:
        is_ready = is_true(pod, "Ready")
        if not is_ready and self._lets_unready_pods_go():
            return None
        if self._unsized:
            reason = f"it allows no eviction, as it cannot tell how many pods {self._unsized} wants"
            return self._budget.hold(Cause.FAULT, f"{reason}: give minAvailable a whole number")
        if not self._expected:
            reason = "it allows no eviction, as it has no limit or no workload wants its pods"
            return self._budget.hold(Cause.FAULT, reason)
        if self._healthy <= self._desired:
            return self._budget.hold(Cause.BUDGET, self._shortage())
        self._healthy -= is_ready
        return None

    def _lets_unready_pods_go(self) -> bool:
        if self._spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow":
            return True
        healthy, desired = self._healthy, self._desired
        if self._unsized:  # the disruption controller then leaves the old figures in the status
            healthy = dig(self._budget.obj, "status", "currentHealthy", default=0)
            desired = dig(self._budget.obj, "status", "desiredHealthy", default=0)
        return healthy >= desired > 0

    def _shortage(self) -> str:
        reason = (
            f"{self._healthy} of {self._expected} pods are healthy, and {self._desired} must be"
        )
        if self._desired >= self._expected:
            return f"{reason}, so it has no room even when all are"
        return f"{reason}; not Ready: {self._unready}" if self._unready.total else reason


def _wanted_by_owners(pods: Sequence[Object], owners: Owners) -> tuple[int, str]:
    """The sum of their replicas, or else one that has no scale. Bare pods add nothing."""
    wanted = {}
    for pod in pods:
        if not (owner := owner_of(pod)):
            continue
        workload = owners.of_pod.get(uid_of(pod))
        if not workload or (not is_watched(workload) and kind_of(workload) in (DAEMON_SET, JOB)):
            return 0, f"the {owner.kind} {owner.name}"
        wanted[workload] = owners.desired[workload]
    return sum(wanted.values()), ""


def _pods(value: int | str, total: int) -> int:
    """Unlike a rule set's, both limits round a percentage up."""
    return value if isinstance(value, int) else math.ceil(int(value[:-1]) * total / 100)
