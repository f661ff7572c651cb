"""A Recreate rollout starts no pod until every old one has gone, so they go together or stay."""

from collections.abc import Sequence

from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.decide.policy.gates import Gates
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.pods import is_leaving, name_of, uid_of


def hold_rollouts(
    staged_pods: Sequence[StagedPod], snapshot: Snapshot, extensions: Extensions, now: float
) -> dict[str, str]:
    """Hold the deletes of each rollout that has a pod which cannot go. Returns why, by Deployment.

    Label checks and gates are also judged for the pods whose delete has not arrived yet.
    """
    owners = snapshot.owners
    old_pods = {
        uid_of(pod): pod
        for pod in snapshot.pods
        if uid_of(pod) in owners.recreating and not is_leaving(pod)
    }
    deployment_of = {uid: owners.of_pod[uid].name for uid in old_pods}
    deletes = [
        staged
        for staged in staged_pods
        if staged.entry.deleted_by_controller and staged.entry.uid in old_pods
    ]
    if not deletes:
        return {}

    # By Deployment, the first rule that holds one of its pods, and that pod's name.
    obstacles: dict[str, tuple[str, str]] = {}
    gates = Gates(snapshot.rule_set, snapshot.disruption_approvals)
    for uid, pod in old_pods.items():
        check = gates.first_refusing(pod, extensions, now)
        if check := check or snapshot.rule_set.failed_label_check(pod, PRE_CHECK, extensions):
            obstacles.setdefault(deployment_of[uid], (check.name, name_of(pod)))
    for staged in deletes:
        if staged.held_by is not None:
            obstacles.setdefault(deployment_of[staged.entry.uid], (staged.held_by, staged.name))

    reasons = {}
    for staged in deletes:
        deployment = deployment_of[staged.entry.uid]
        if deployment in obstacles:
            rule, held_pod = obstacles[deployment]
            brief = f"the Recreate rollout of {deployment} waits until all its pods may go"
            reasons[deployment] = f"{brief}, and the rule {rule} holds {held_pod}"
            if staged.passed:
                staged.hold(rule, reasons[deployment], pending=True, brief=brief)
    return reasons
