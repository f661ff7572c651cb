"""Puts the namespaces' forecasts together as the answer to PlanDrain."""

import math
from collections.abc import Iterator, Sequence

from oarlock import Object
from oarlock.errors import one_line
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.decide.budget import Names
from oarlock_transition_rule.decide.drain.facts import Cause, Hold, Moment, NamespaceForecast
from oarlock_transition_rule.decide.drain.kubectl import Treatment
from oarlock_transition_rule.decide.drain.waves import MOST_WAVES
from oarlock_transition_rule.model.pods import is_leaving, is_serving, name_of, uid_of
from oarlock_transition_rule.model.policy.zone_budget import node_of

_MOST_WAITS = 8
"""For one pod, so that the largest answer fits in a response."""

_REPLACEMENTS = (
    "Replacements find room on a node and become Ready. "
    "Pods on other nodes that are down or missing now stay so."
)
_NEW_NODES = "A new node takes the place of each drained one."
_TOGETHER = "The nodes are drained together. One after another, they may take more waves."
_ORDER = "Pods that compete for a budget go by node and name. In a real drain any may be first."
_TIMES = "Each time is the earliest, as if the waves before it took no time."


class DrainAnswer:
    def __init__(self, request: pb.PlanDrainRequest, nodes: Sequence[str], now: float) -> None:
        self._nodes, self._now = nodes, now
        self._pods: dict[str, pb.DrainPod] = {}
        self._moments: dict[str, Moment] = {}
        """Both by UID."""
        self._flags: set[str] = set()
        self._warnings: list[str] = []
        self._gaps: dict[str, bool] = {}
        self._assumptions = dict.fromkeys([_REPLACEMENTS])
        if request.new_nodes:
            self.assume(_NEW_NODES)
        if len(nodes) > 1:
            self.assume(_TOGETHER)

    def assume(self, sentence: str) -> None:
        self._assumptions[sentence] = None

    def warn(self, sentence: str) -> None:
        self._warnings.append(one_line(sentence))

    def add_pods(self, pods: Sequence[tuple[Object, Treatment]]) -> list[Object]:
        """Returns those that the drain evicts."""
        for pod, treatment in pods:
            entry = self._entry(pod)
            entry.outcome = pb.DRAIN_OUTCOME_STAYS
            entry.notes.extend(treatment.notes)
            self._flags.update(treatment.flags)
        return [pod for pod, treatment in pods if treatment.evicts]

    def leave_out(self, why: str, pods: Sequence[Object] = (), *, denied: bool = False) -> None:
        self._gaps[one_line(why)] = denied
        for pod in pods:
            self._entry(pod).outcome = pb.DRAIN_OUTCOME_UNCHECKED

    def add_forecast(self, namespace: str, forecast: NamespaceForecast) -> None:
        for each in forecast.pods:
            entry = self._entry(each.pod)
            waits = list(each.waits.values())
            if each.goes_at:
                self._moments[entry.uid] = each.goes_at
                entry.outcome = pb.DRAIN_OUTCOME_WAITS if waits else pb.DRAIN_OUTCOME_AT_ONCE
            elif forecast.is_cut_short:
                why = f"the namespace {namespace}: it takes over {MOST_WAVES} waves"
                self.leave_out(why, [each.pod])
            elif each.blocker:
                entry.outcome = pb.DRAIN_OUTCOME_BLOCKS
                entry.blocker.CopyFrom(_hold(each.blocker))
                waits = [hold for hold in waits if hold.source != each.blocker.source]
            entry.waits.extend(map(_hold, waits[:_MOST_WAITS]))
        for sentence in sorted(forecast.assumptions):
            self.assume(sentence)
        for sentence in _warnings(namespace, forecast):
            self.warn(sentence)

    def response(self) -> pb.PlanDrainResponse:
        """The namespaces go through their waves side by side."""
        waves = {moment: n for n, moment in enumerate(sorted(set(self._moments.values())), 1)}
        response = pb.PlanDrainResponse(
            nodes=self._nodes,
            waves=len(waves),
            kubectl_flags=sorted(self._flags),
            warnings=self._warnings,
            gaps=[pb.DrainGap(message=why, denied=denied) for why, denied in self._gaps.items()],
        )
        for uid, moment in self._moments.items():
            self._pods[uid].wave = waves[moment]
            if moment.time > self._now:
                self._pods[uid].not_before.FromSeconds(math.ceil(moment.time))
        pods = sorted(self._pods.values(), key=lambda p: (not p.wave, p.wave, p.namespace, p.name))
        response.pods.extend(pods)
        if any(hold.cause == pb.DRAIN_CAUSE_BUDGET for pod in pods for hold in pod.waits):
            self.assume(_ORDER)
        if waves and max(waves).time > self._now:
            response.not_before.FromSeconds(math.ceil(max(waves).time))
            self.assume(_TIMES)
        response.assumptions.extend(self._assumptions)
        response.verdict = pb.DRAIN_VERDICT_UNKNOWN if self._gaps else pb.DRAIN_VERDICT_ENDS
        if any(pod.outcome == pb.DRAIN_OUTCOME_BLOCKS for pod in pods):
            response.verdict = pb.DRAIN_VERDICT_BLOCKED
        return response

    def _entry(self, pod: Object) -> pb.DrainPod:
        uid = uid_of(pod)
        if uid not in self._pods:
            self._pods[uid] = pb.DrainPod(
                namespace=pod["metadata"]["namespace"],
                name=name_of(pod),
                uid=uid,
                node=node_of(pod),
            )
        return self._pods[uid]


def _warnings(namespace: str, forecast: NamespaceForecast) -> Iterator[str]:
    if forecast.unplaced:
        pods = Names.of(forecast.unplaced)
        yield (
            f"No node that is left can take what replaces {pods} in {namespace}. "
            "If nodes will be added, plan with --new-nodes."
        )
    if forecast.starting:
        pods = Names.of(forecast.starting)
        yield (
            f"In {namespace}, {pods} may only be starting. "
            "A pod that becomes Ready can unblock the drain, so plan again then."
        )
    gone = [each for each in forecast.pods if each.goes_at and not is_leaving(each.pod)]
    with_down_pods = {node_of(each.pod) for each in gone if not is_serving(each.pod)}
    with_waiting_pods = {
        node_of(each.pod)
        for each in gone
        if any(hold.cause is Cause.BUDGET for hold in each.waits.values())
    }
    if with_down_pods and with_waiting_pods and len(with_down_pods | with_waiting_pods) > 1:
        yield (
            f"Drain {Names.of(sorted(with_down_pods))} first, or all the nodes at the same time. "
            f"Pods of {namespace} that are down there may hold up the other nodes until they are "
            "replaced, and kubectl takes one node after another."
        )


def _hold(hold: Hold) -> pb.DrainHold:
    return pb.DrainHold(
        cause=pb.DrainCause.Value(f"DRAIN_CAUSE_{hold.cause.name}"),
        kind=hold.kind,
        name=hold.name,
        rule=hold.rule,
        reason=one_line(hold.reason),
    )
