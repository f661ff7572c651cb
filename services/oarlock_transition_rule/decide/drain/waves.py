"""Plays one namespace's drain: evict all that may go, let the replacements start, and repeat.

The work is a generator that yields between its pieces, so that the caller can pause it.
"""

import collections
import dataclasses
from collections.abc import Generator, Iterator, Sequence

from oarlock.errors import describe
from oarlock.objects import is_terminating
from oarlock_transition_rule.decide.drain.facts import (
    Cause,
    Hold,
    Moment,
    NamespaceFacts,
    NamespaceForecast,
    PodForecast,
)
from oarlock_transition_rule.decide.drain.lingering import why_it_lingers
from oarlock_transition_rule.decide.drain.placement import Nodes
from oarlock_transition_rule.decide.drain.pod_budgets import Evictions, PodBudget
from oarlock_transition_rule.decide.drain.pods import PlannedPods
from oarlock_transition_rule.decide.drain.rule_sets import PlannedRuleSet
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.decide.policy.asking_order import Place, asking_order
from oarlock_transition_rule.decide.policy.surge import AWAITS_REPLACEMENT
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.extensions import ExtensionFailed
from oarlock_transition_rule.model.names import POD_BUDGET, PRE_CHECK
from oarlock_transition_rule.model.pods import created_at, is_leaving, is_serving, name_of, uid_of
from oarlock_transition_rule.model.policy.zone_budget import node_of

MOST_WAVES = 1000
MOST_TIMES = 100
"""How many openings a pod waits for in a row, before its windows are taken never to coincide."""
_STARTING_SECONDS = 600
"""A pod that is not Ready may be starting until it is this old, as a Deployment has it."""

_ASSUMPTIONS = {
    Cause.PERSON: "A person approves each pod as soon as it asks.",
    Cause.APPROVAL_SERVER: "Approval servers agree at once. None was asked.",
}
_OTHERS_END = "Other operations that hold slots end, and their requests are not renewed."
_BEGINS_NOW = (
    "The drain begins now and its waves take no time. "
    "A later or longer one may meet a freeze, or the end of a window."
)


class NamespaceDrain:
    def __init__(
        self, facts: NamespaceFacts, nodes: Nodes, environment: Environment, now: float
    ) -> None:
        self._pods = PlannedPods(facts, nodes)
        self._nodes, self._extensions, self._began = nodes, environment.extensions, now
        self._budgets = list(map(PodBudget, facts.pod_budgets))
        self._rule_sets = {
            str(each): PlannedRuleSet(each, facts, self._pods, nodes, environment, now)
            for each in facts.rule_sets
        }
        # Those that are down ask last: once one has gone, a zone that has no turn yet must wait.
        in_order = sorted(facts.evicted, key=lambda p: (not is_serving(p), node_of(p), name_of(p)))
        self._left = {uid_of(pod): PodForecast(pod) for pod in in_order}
        self._moment = Moment(now, 0)
        self._times: dict[str, set[float]] = collections.defaultdict(set)
        """By UID, the times that a pod has waited for since any pod last went."""
        self._obstacles: dict[str, Hold] = {}
        """By UID, what other than a closed window has held a pod while the clock moved on."""
        self.forecast = NamespaceForecast(list(self._left.values()), unplaced=self._pods.unplaced)
        """Complete once `play` has ended."""
        if any(each.of_stage(PRE_CHECK, "freeze", "window") for each in facts.rule_sets):
            self.forecast.assumptions.add(_BEGINS_NOW)

    def play(self) -> Iterator[None]:
        waves = 0
        while self._left and waves < MOST_WAVES:
            before = len(self._left)
            has_changed = yield from self._evict_all_that_may_go()
            has_changed |= any(map(is_terminating, self._pods.by_uid.values()))
            yield from self._pods.settle(self._moment.time)
            if len(self._left) < before:
                waves += 1
                self._moment = Moment(self._moment.time, self._moment.waves_before + 1)
                self._times.clear()
                self._obstacles.clear()
            elif not (has_changed or self._end_other_operations() or self._wait_for_a_time()):
                yield from self._find_starting_pods()
                return
        self.forecast.is_cut_short = bool(self._left)

    def _evict_all_that_may_go(self) -> Generator[None, None, bool]:
        """A pod asks again within the wave once it has its approval, or its surge's replacement.

        Returns whether a surge has begun for one that did not ask then, and so has yet to.
        """
        for planned in self._rule_sets.values():
            planned.asking.clear()
        asking, ended_before, has_yet_to_ask = list(self._left), set[tuple[str, ...]](), False
        while asking:
            holds, ended = yield from self._ask_the_guard(asking)
            evictions = Evictions(self._budgets, self._pods)
            for uid in asking:
                pod = self._pods.by_uid.get(uid)
                if hold := holds.get(uid) or (evictions.evict(pod) if pod else None):
                    self._refuse(uid, hold)
                else:
                    self._evict(uid)
                yield
            keys = {(uid, *hold.source) for uid, hold in ended.items()}
            again = {uid for uid, *_ in keys - ended_before}
            asking = [uid for uid in self._left if uid in again and uid in holds]
            ended_before |= keys
            has_yet_to_ask |= bool((again & self._left.keys()) - holds.keys())
        return has_yet_to_ask

    def _ask_the_guard(
        self, uids: Sequence[str]
    ) -> Generator[None, None, tuple[dict[str, Hold], dict[str, Hold]]]:
        """As `PlannedRuleSet.ask`. Pods that reach a rule set together share one decision."""
        holds: dict[str, Hold] = {}
        ended: dict[str, Hold] = {}
        batches: dict[Place, tuple[PlannedRuleSet, list[Request]]] = {}
        for uid in uids:
            if hold := self._queue(uid, batches):
                holds[uid] = hold
            yield
        others = list(self._rule_sets.values())
        for place in sorted(batches):
            planned, requests = batches[place]
            if requests := [request for request in requests if request.uid not in holds]:
                refused, over = planned.ask(requests, others, self._moment.time)
                holds |= refused
                ended |= over
                yield
        for uid in ended.keys() & self._left.keys():
            self._left[uid].wait_for(ended[uid])
            if assumption := _ASSUMPTIONS.get(ended[uid].cause):
                self.forecast.assumptions.add(assumption)
        return holds, ended

    def _queue(
        self, uid: str, batches: dict[Place, tuple[PlannedRuleSet, list[Request]]]
    ) -> Hold | None:
        """Add the pod's request for each rule set that guards it, unless that cannot be told."""
        pod, now = self._pods.by_uid.get(uid), self._moment.time
        if not pod or is_leaving(pod):
            return None
        guarding, approvals = [], {}
        for planned in self._rule_sets.values():
            each = planned.rule_set
            try:
                if each.guards("eviction", pod, self._extensions):
                    guarding.append(each)
            except ExtensionFailed as error:
                return Hold(Cause.FAULT, each.kind.name, each.name, "", describe(error))
            if each.is_policy:
                approvals[each.name] = planned.approvals
        order = asking_order(guarding, pod, PRE_CHECK, approvals.__getitem__, self._extensions, now)
        request = Request.from_guard(uid, now)
        request = dataclasses.replace(request, must_ask_again=order.must_ask_again)
        for place, each in order.by_place.items():
            batches.setdefault(place, (self._rule_sets[str(each)], []))[1].append(request)
        return None

    def _evict(self, uid: str) -> None:
        self._pods.evict(uid, self._moment.time)
        forecast = self._left.pop(uid)
        forecast.blocker = why_it_lingers(forecast.pod, self._nodes, self._began)
        if not forecast.blocker:
            forecast.goes_at = self._moment

    def _refuse(self, uid: str, hold: Hold) -> None:
        forecast = self._left[uid]
        forecast.wait_for(hold)
        if hold.until:
            self._times[uid].add(hold.until)
        if hold.until and len(self._times[uid]) > MOST_TIMES:
            never = f"none of its next {MOST_TIMES} openings lets the pod go: {hold.reason}"
            hold = self._obstacles.get(uid) or dataclasses.replace(hold, reason=never)
            hold = dataclasses.replace(hold, until=None)
        forecast.blocker = hold

    def _end_other_operations(self) -> bool:
        """Those that hold a slot by a stage label. Returns whether there were any."""
        holders = {uid for planned in self._rule_sets.values() for uid in planned.holders}
        if not self._pods.unstage(holders):
            return False
        self.forecast.assumptions.add(_OTHERS_END)
        return True

    def _wait_for_a_time(self) -> bool:
        """Move the clock to the next time that may let a pod go. False if there is none."""
        holds = {uid: each.blocker for uid, each in self._left.items() if each.blocker}
        time = min((hold.until for hold in holds.values() if hold.until), default=None)
        if time is None:
            return False
        self._obstacles |= {u: hold for u, hold in holds.items() if hold.cause is not Cause.TIME}
        for planned in self._rule_sets.values():
            planned.renew(self._left.keys(), time)
            if planned.holders - self._left.keys():
                self.forecast.assumptions.add(_OTHERS_END)
        self._moment = Moment(time, 0)
        return True

    def _find_starting_pods(self) -> Iterator[None]:
        """Nothing tells whether they will become Ready, so the forecast only names them."""
        selectors = {(POD_BUDGET.name, each.name): each.selector for each in self._budgets}
        for planned in self._rule_sets.values():
            selectors[planned.rule_set.kind.name, planned.rule_set.name] = planned.rule_set.selector
        blockers = filter(None, (each.blocker for each in self._left.values()))
        starting: set[str] = set()
        for holder in {(hold.kind, hold.name) for hold in blockers if _waits_for_pods(hold)}:
            for pod in self._pods.matching(selectors[holder]):
                is_elsewhere = node_of(pod) and uid_of(pod) not in self._left
                is_down = not (is_serving(pod) or is_leaving(pod))
                if is_elsewhere and is_down and self._began - created_at(pod) < _STARTING_SECONDS:
                    starting.add(name_of(pod))
            yield
        self.forecast.starting = sorted(starting)


def _waits_for_pods(hold: Hold) -> bool:
    """Whether another pod that becomes Ready could end it."""
    is_surging = hold.cause is Cause.SURGE and hold.reason.startswith(AWAITS_REPLACEMENT)
    return is_surging or hold.cause is Cause.BUDGET
