"""Whether a pod can surge, and how many of its Deployment's pods could take its place."""

from typing import NamedTuple

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, labels
from oarlock.times import parse_time
from oarlock_transition_rule.decide.availability import count_availability
from oarlock_transition_rule.decide.plan import Decision
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.names import HASH_LABEL, SURGE_KEY
from oarlock_transition_rule.model.pods import is_leaving, uid_of
from oarlock_transition_rule.model.policy.surge_marks import LONGEST_POLICY_NAME, owning_deployment
from oarlock_transition_rule.model.policy.surge_view import Deployment
from oarlock_transition_rule.model.rules import Rule
from oarlock_transition_rule.model.workloads import Owners, owner_of


class PodCounts(NamedTuple):
    """Of one Deployment."""

    available: int
    replacements: set[str]
    """By UID, the available pods that are not released and were Ready for `minReadySeconds`."""
    starting: list[Object]
    """The pods that may yet become available."""
    timers: list[float]
    """When time alone may change the numbers."""
    error: str
    """Why the numbers cannot be trusted."""


def count_pods(deployment: Deployment, extensions: Extensions, now: float) -> PodCounts:
    found = count_availability(deployment.pods, Owners(), extensions)
    unreleased = [pod for pod in deployment.pods if not (owning_deployment(pod) or is_leaving(pod))]
    delay = deployment.min_ready_seconds
    counts_from = {
        uid_of(pod): _ready_since(pod, now) + delay if delay else now
        for pod in unreleased
        if uid_of(pod) in found.available
    }
    replacements = {uid for uid, time in counts_from.items() if time <= now}
    timers = [time for time in counts_from.values() if time > now]
    if found.recheck_after is not None:
        timers.append(now + max(found.recheck_after, 1))
    starting = [pod for pod in unreleased if uid_of(pod) not in found.available]
    return PodCounts(len(found.available), replacements, starting, timers, found.error)


def obstacle(decision: Decision, rule: Rule, pod: Object) -> str:
    """Why the pod cannot be released, or stay so. Empty if it can."""
    rule_set = decision.snapshot.rule_set
    deployment = decision.snapshot.surges.deployments.get(uid_of(pod))
    if not decision.environment.surge:
        return "the setting surge is off"
    if len(rule_set.name) > LONGEST_POLICY_NAME:
        return f"the policy's name has over {LONGEST_POLICY_NAME} characters"
    if not deployment:
        return _why_no_deployment(pod)
    if deployment.recreates:
        return f"Deployment {deployment.workload.name} has the strategy Recreate"
    if owning_deployment(pod):
        return ""
    if HASH_LABEL not in labels(pod):
        return f"the pod has no label {HASH_LABEL}"
    # Nothing would hold a pod that its release takes out of the rule's reach.
    after = {key: value for key, value in labels(pod).items() if key != HASH_LABEL}
    after[SURGE_KEY] = rule_set.name
    if not (rule_set.selector and rule_set.selector.matches(after) and rule.filter.matches(after)):
        return f"the policy selects on {HASH_LABEL} or {SURGE_KEY}, which a release changes"
    return ""


def _why_no_deployment(pod: Object) -> str:
    owner = owner_of(pod)
    if not owner:
        return "the pod has no controller"
    if owning_deployment(pod):
        return f"Deployment {owner.name} is gone, or no longer selects the pod"
    return f"the pod belongs to {owner.kind} {owner.name}, not to a Deployment's ReplicaSet"


def _ready_since(pod: Object, now: float) -> float:
    since = dig(condition(pod, "Ready"), "lastTransitionTime")
    return parse_time(since).timestamp() if since else now
