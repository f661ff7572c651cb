"""Step 5: a pod is released from its ReplicaSet, and passes once its replacement is Ready."""

from oarlock_transition_rule.decide.availability import count_availability
from oarlock_transition_rule.decide.plan import NOT_EVALUATED, Decision
from oarlock_transition_rule.decide.policy.surge_promise import PodCounts, count_pods, obstacle
from oarlock_transition_rule.decide.policy.surge_records import cannot_surge
from oarlock_transition_rule.decide.policy.surge_returns import RETURNING, settle_surges
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Origin, Surge
from oarlock_transition_rule.model.names import PRE_CHECK, SURGE_KEY
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.policy.surge_marks import mark_of, origin_of, released_by
from oarlock_transition_rule.model.policy.surge_view import Deployment
from oarlock_transition_rule.model.rules import Rule
from oarlock_transition_rule.model.workloads import Owners

AWAITS_REPLACEMENT = "waiting for a replacement"


def run_surge(decision: Decision, queue: list[StagedPod]) -> None:
    step = _SurgeStep(decision)
    decision.run_rules(PRE_CHECK, "surge", queue, step.judge)
    settle_surges(decision, step.exempt)


class _SurgeStep:
    def __init__(self, decision: Decision) -> None:
        self.exempt: set[str] = set()
        """The UIDs of the pods that pass with no surge."""
        self._decision = decision
        self._plan = decision.plan
        self._view = decision.snapshot.surges
        self._records = {surge.uid: surge for surge in decision.plan.ledger.surges}
        self._counts: dict[str, PodCounts] = {}
        """By the Deployment's UID."""

    def judge(self, rule: Rule, candidates: list[StagedPod]) -> None:
        pods = [staged.pod for staged in candidates]
        found = count_availability(pods, Owners(), self._decision.environment.extensions)
        for staged in candidates:
            is_down = staged.entry.uid not in found.available
            if self._is_controllers_delete(staged) or (is_down and not found.error):
                self.exempt.add(staged.entry.uid)
            elif is_down:
                staged.hold(rule.name, found.error, pending=True)
            elif cause := obstacle(self._decision, rule, staged.pod):
                staged.hold(rule.name, cannot_surge(cause))
            else:
                self._judge_available(rule, staged, self._view.deployments[staged.entry.uid])

    def _is_controllers_delete(self, staged: StagedPod) -> bool:
        """An eviction must not pass on the strength of a delete that was tried earlier."""
        entry = staged.entry
        if staged.asks:
            return all(ask.by_controller for ask in staged.asks)
        alone = entry.requests.keys() == {GUARD_REQUEST} and entry.uid not in self._records
        return entry.deleted_by_controller and alone

    def _judge_available(self, rule: Rule, staged: StagedPod, deployment: Deployment) -> None:
        surge, released = self._records.get(staged.entry.uid), released_by(staged.pod)
        # A released pod with no record here is another policy's.
        promise = (surge or mark_of(staged.pod)) if released else None
        origin = surge.origin if surge else origin_of(staged.pod)
        if error := self._count(deployment).error:
            staged.hold(rule.name, error, pending=True)
        elif surge and surge.returning:
            self._wait(rule, staged, RETURNING)
        elif promise:
            self._wait(rule, staged, self._shortage(staged, deployment, promise.needs))
        elif not origin:
            cause = f"the pod has left its ReplicaSet, and has no valid marks {SURGE_KEY}"
            staged.hold(rule.name, cannot_surge(cause))
        elif surge:
            self._await_release(rule, staged, deployment, surge)
        elif reason := self._reason_to_queue(staged, deployment, origin):
            self._wait(rule, staged, reason)
        elif self._decision.grant:
            self._await_release(rule, staged, deployment, self._record(staged, deployment, origin))
        else:
            staged.hold(rule.name, NOT_EVALUATED, pending=True)

    def _reason_to_queue(self, staged: StagedPod, deployment: Deployment, origin: Origin) -> str:
        for ahead in self._records.values():
            if ahead.deployment == deployment.workload.name:
                self._plan.awaited += (p for p in deployment.pods if uid_of(p) == ahead.uid)
                return f"waiting for the surge of {ahead.pod}"
        # A pod that the ReplicaSet is about to delete, as after a return, is no replacement. If
        # its deletes are held, though, or it means to delete this very pod, waiting cannot help.
        if origin.uid in self._view.shrinking and not any(
            other.entry.deleted_by_controller
            and origin_of(other.pod) == origin
            and (other is staged or not other.passed)
            for other in self._plan.staged_pods
        ):
            return f"waiting for ReplicaSet {origin.replica_set} to remove a spare pod"
        return ""

    def _record(self, staged: StagedPod, deployment: Deployment, origin: Origin) -> Surge:
        name, now = deployment.workload.name, int(self._decision.now)
        surge = Surge(staged.entry.uid, name, 1, staged.name, origin, now)
        self._records[surge.uid] = surge
        self._plan.ledger.surges.append(surge)
        return surge

    def _await_release(
        self, rule: Rule, staged: StagedPod, deployment: Deployment, surge: Surge
    ) -> None:
        surge.needs = max(1, self._count(deployment).available)
        if surge.failure:
            staged.hold(rule.name, cannot_surge(surge.failure.message))
        else:
            shortage = self._shortage(staged, deployment, surge.needs)
            self._wait(rule, staged, shortage or "the pod is being released from its ReplicaSet")

    def _shortage(self, staged: StagedPod, deployment: Deployment, needs: int) -> str:
        """Empty if the promise is met."""
        needs = min(needs, deployment.replicas)
        others = len(self._count(deployment).replacements - {staged.entry.uid})
        if others >= needs:
            return ""
        return (
            f"{AWAITS_REPLACEMENT}: Deployment {deployment.workload.name} has "
            f"{others} of {needs} other pods available"
        )

    def _wait(self, rule: Rule, staged: StagedPod, reason: str) -> None:
        if reason:
            self._decision.hold_unless_preview(staged, rule.name, reason)

    def _count(self, deployment: Deployment) -> PodCounts:
        uid = deployment.workload.uid
        if uid not in self._counts:
            extensions = self._decision.environment.extensions
            counts = self._counts[uid] = count_pods(deployment, extensions, self._decision.now)
            self._plan.timers += counts.timers
            self._plan.awaited += counts.starting
        return self._counts[uid]
