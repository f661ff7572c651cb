"""A Recreate rollout starts no pod until every old one has gone, so they go together or stay."""

from collections.abc import Sequence

from oarlock.keys import Object
from oarlock_transition_rule.decide.availability import Owners, is_leaving, uid_of
from oarlock_transition_rule.decide.staging import Stay
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.rule_set import RuleSet


def hold_rollouts(
    stays: Sequence[Stay],
    rule_set: RuleSet,
    pods: Sequence[Object],
    owners: Owners,
    extensions: Extensions,
) -> dict[str, str]:
    """Hold the deletes of each rollout that has a pod which cannot go. Returns why, by Deployment.

    Label checks are also judged for the pods whose delete has not arrived yet.
    """
    old = {uid: pod for pod in pods if (uid := uid_of(pod)) in owners.recreating}
    deployments = {uid: owners.of_pod[uid].name for uid, pod in old.items() if not is_leaving(pod)}
    deletes = [s for s in stays if s.entry.by_controller and s.entry.uid in deployments]
    if not deletes:
        return {}
    obstacles: dict[str, tuple[str, str]] = {}
    for uid, deployment in deployments.items():
        if check := rule_set.failed_check(old[uid], PRE_CHECK, extensions):
            obstacles.setdefault(deployment, (check.name, old[uid]["metadata"]["name"]))
    for stay in deletes:
        if stay.held_by is not None:
            obstacles.setdefault(deployments[stay.entry.uid], (stay.held_by, stay.name))
    reasons = {}
    for stay in deletes:
        if (deployment := deployments[stay.entry.uid]) in obstacles:
            rule, pod = obstacles[deployment]
            waits = f"the Recreate rollout of {deployment} waits until all its pods may go"
            reasons[deployment] = f"{waits}, and the rule {rule} holds {pod}"
            if stay.passed:
                stay.hold(rule, reasons[deployment], pending=True, brief=waits)
    return reasons
