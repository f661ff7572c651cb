"""One rule set in a planned drain. The planner decides, on a ledger that is never stored."""

import dataclasses
from collections.abc import Iterator, Sequence, Set

from oarlock.errors import Terminal, describe
from oarlock.keys import Object
from oarlock_transition_rule.decide.adoption import adopt
from oarlock_transition_rule.decide.drain.facts import Cause, Hold, NamespaceFacts
from oarlock_transition_rule.decide.drain.placement import Nodes
from oarlock_transition_rule.decide.drain.pods import PlannedPods
from oarlock_transition_rule.decide.explanation import refusal_of
from oarlock_transition_rule.decide.neighbours import neighbour_of
from oarlock_transition_rule.decide.plan import Environment, Plan, Snapshot
from oarlock_transition_rule.decide.planner import decide
from oarlock_transition_rule.decide.policy.gates import Gates
from oarlock_transition_rule.decide.policy.surge_promise import count_pods
from oarlock_transition_rule.decide.policy.zone_turn import cool_down_end
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Ledger, read_ledger
from oarlock_transition_rule.model.names import PRE_CHECK
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.policy.disruption_approvals import (
    DisruptionApproval,
    newest_approvals,
)
from oarlock_transition_rule.model.policy.surge_marks import released_by
from oarlock_transition_rule.model.policy.surge_view import SurgeView
from oarlock_transition_rule.model.policy.zone_budget import NO_ZONE, NodeZones, node_of
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.rules import RuleType
from oarlock_transition_rule.model.workloads import Owners

_CAUSES: dict[RuleType, Cause] = {
    "freeze": Cause.TIME,
    "window": Cause.TIME,
    "approval": Cause.PERSON,
    "labelCheck": Cause.LABELS,
    "zoneBudget": Cause.BUDGET,
    "availablePolicy": Cause.BUDGET,
    "webhook": Cause.APPROVAL_SERVER,
    "surge": Cause.SURGE,
}


class PlannedRuleSet:
    def __init__(
        self,
        rule_set: RuleSet,
        facts: NamespaceFacts,
        pods: PlannedPods,
        nodes: Nodes,
        environment: Environment,
        now: float,
    ) -> None:
        self.rule_set = rule_set
        self.approvals = newest_approvals(facts.approvals, rule_set.name)
        self.asking: set[str] = set()
        """The UIDs of the pods whose evictions reach it, and so renew their requests."""
        self._facts, self._pods, self._nodes, self._environment = facts, pods, nodes, environment
        self._refusal: Hold | None = None
        """Of every pod."""
        try:
            extensions, replica = environment.extensions, environment.replica.name
            stored = read_ledger(rule_set.obj)
            self.ledger = stored or adopt(rule_set, self._selected(), extensions, replica, now)
        except Terminal as error:
            self.ledger, self._refusal = Ledger(), self._hold(Cause.FAULT, "", describe(error))
        if pause := facts.pauses.get(str(rule_set)):
            self._refusal = self._hold(Cause.PAUSE, "", f"it grants nothing, as {pause}")

    def ask(
        self, requests: Sequence[Request], others: Sequence["PlannedRuleSet"], now: float
    ) -> tuple[dict[str, Hold], dict[str, Hold]]:
        """By UID, the refusals. And then the holds whose wait has been taken to be over."""
        if self._refusal:
            return {request.uid: self._refusal for request in requests}, {}
        asked = {request.uid for request in requests}
        self.asking |= asked
        snapshot = self._snapshot(others)
        plan = decide(snapshot, requests, self._environment, now)
        self.ledger = plan.ledger
        moved = {uid_of(move.pod) for move in plan.moves}
        gates = Gates(self.rule_set, self.approvals)
        change = min((time for time in self._ledger_times() if time > now), default=None)
        holds, ended = {}, {}
        for staged in plan.staged_pods:
            uid = staged.entry.uid
            if staged.passed or staged.entry.stage != PRE_CHECK or uid not in asked | moved:
                continue
            hold = self._hold_of(staged, plan, snapshot, gates, change, now)
            if uid in asked:
                holds[uid] = hold
            if self._approve(staged, hold, now) or uid in moved:
                ended[uid] = hold
        for move in plan.moves:
            self._pods.move(move, self.rule_set.name, now)
        return holds, ended

    def renew(self, uids: Set[str], now: float) -> None:
        """Before time moves on to `now`: these pods' evictions are repeated all the while."""
        for entry in self.ledger.entries:
            if entry.uid in uids and entry.uid in self.asking and GUARD_REQUEST in entry.requests:
                entry.requests[GUARD_REQUEST] = Request.from_guard(entry.uid, now).until

    @property
    def holders(self) -> set[str]:
        return {e.uid for e in self.ledger.entries if e.slots and e.stage == PRE_CHECK}

    def _hold(self, cause: Cause, rule: str, reason: str, until: float | None = None) -> Hold:
        return Hold(cause, self.rule_set.kind.name, self.rule_set.name, rule, reason, until)

    def _hold_of(
        self,
        staged: StagedPod,
        plan: Plan,
        snapshot: Snapshot,
        gates: Gates,
        change: float | None,
        now: float,
    ) -> Hold:
        """`change` is when time alone next changes the ledger."""
        reason = refusal_of(staged, plan.figures)
        rule = next((each for each in self.rule_set.rules if each.name == staged.held_by), None)
        if not rule or rule.fault or (rule.type == "webhook" and not staged.awaits_approval):
            return self._hold(Cause.FAULT, staged.held_by or "", reason)
        cause = _CAUSES[rule.type]
        times = [change] if cause in (Cause.BUDGET, Cause.SURGE) else []
        if cause is Cause.TIME and (state := gates.state(rule, now)).changes:
            times.append(state.until)
        if cause is Cause.SURGE and (found := snapshot.surges.deployments.get(staged.entry.uid)):
            times += count_pods(found, self._environment.extensions, now).timers
        return self._hold(cause, rule.name, reason, min(filter(None, times), default=None))

    def _ledger_times(self) -> Iterator[float]:
        """When a cool-down ends, or a pod that the drain does not ask for gives up its slot."""
        ledger, zones = self.ledger, self.rule_set.zone_budget
        if ledger.turn and zones:
            yield cool_down_end(ledger.turn, zones) or 0
        yield from (count.until for count in ledger.headcounts)
        for entry in ledger.entries:
            if entry.slots and entry.stage == PRE_CHECK:
                yield from (entry.keeps_until or 0, entry.acts_until or 0)
                if entry.uid not in self.asking:
                    yield max(entry.requests.values(), default=0)
        for surge in ledger.surges:
            if surge.uid not in self.asking and (own := ledger.find(surge.uid, PRE_CHECK)):
                yield from own.requests.values()
            yield max(surge.admitted_until, surge.passed_until)

    def _approve(self, staged: StagedPod, hold: Hold, now: float) -> bool:
        """Act as if the person or the server had agreed. False if the pod waits for neither."""
        if hold.cause is Cause.PERSON and not staged.pending:
            self.approvals[staged.entry.uid] = DisruptionApproval(now, "", "a person", "")
        elif hold.cause is Cause.APPROVAL_SERVER:
            rule = next(rule for rule in self.rule_set.rules if rule.name == hold.rule)
            staged.entry.passes[rule.name] = rule.digest
        else:
            return False
        return True

    def _selected(self) -> list[Object]:
        return self._pods.matching(self.rule_set.selector)

    def _snapshot(self, others: Sequence["PlannedRuleSet"]) -> Snapshot:
        """What the store would read if the planned pods were real."""
        rule_set, pods = self.rule_set, self._selected()
        others = [other for other in others if other is not self and not other.rule_set.is_policy]
        neighbours = []
        if (
            others
            and rule_set.has_budget
            and rule_set.marks_any(pods, self._environment.extensions)
        ):
            neighbours = [neighbour_of(rule_set, other.rule_set, other.ledger) for other in others]
        return Snapshot(
            rule_set,
            self.ledger,
            pods,
            self._owners(pods) if rule_set.has_budget else Owners(),
            neighbours,
            nodes=self._zones(pods),
            disruption_approvals=self.approvals,
            surges=self._surges() if rule_set.is_policy else SurgeView(),
        )

    def _owners(self, pods: Sequence[Object]) -> Owners:
        """Of the namespace's workloads, those that have a selected pod or are in the ledger."""
        known, uids = self._pods.owners, set(map(uid_of, pods))
        workloads = {*map(known.of_pod.get, uids), *self.ledger.workloads}
        desired = {w: known.desired[w] for w in workloads if w and w in known.desired}
        of_pod = {uid: w for uid, w in known.of_pod.items() if w in desired}
        return dataclasses.replace(
            known,
            desired=desired,
            of_pod=of_pod,
            siblings=[p for u, p in self._pods.by_uid.items() if u in of_pod and u not in uids],
            unsized={uid: w for uid, w in known.unsized.items() if uid in uids},
        )

    def _zones(self, pods: Sequence[Object]) -> NodeZones:
        rule, known = self.rule_set.zone_budget, self._nodes.labels
        if not (rule and rule.on_node):
            return NodeZones()
        nodes = filter(None, map(node_of, pods))
        return NodeZones(
            {n: known[n].get(rule.label, NO_ZONE) if n in known else None for n in nodes}
        )

    def _surges(self) -> SurgeView:
        pods, recorded = self._pods.by_uid.values(), {surge.uid for surge in self.ledger.surges}
        if not (recorded or self.rule_set.of_type("surge")):
            return SurgeView()
        name = self.rule_set.name
        surged = [pod for pod in pods if uid_of(pod) in recorded or released_by(pod) == name]
        return SurgeView.of(surged, pods, self._facts.replica_sets, self._facts.deployments)
