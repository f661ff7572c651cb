"""The slots of a zoneBudget, and the turn that keeps them to one zone at a time."""

import collections
import math
from collections.abc import Iterable

from oarlock.keys import Object
from oarlock_transition_rule.decide.budget import Budget
from oarlock_transition_rule.decide.plan import Decision, PlannedEvent
from oarlock_transition_rule.decide.policy.zone_turn import (
    MOST_TURN_BYTES,
    cool_down_end,
    place_of,
    short_uid,
    workload_at,
)
from oarlock_transition_rule.model.encoding import json_size, timestamp
from oarlock_transition_rule.model.ledger import Entry, Turn
from oarlock_transition_rule.model.pods import is_leaving, name_of, uid_of
from oarlock_transition_rule.model.policy.zone_budget import NO_ZONE, ZoneBudget, node_of
from oarlock_transition_rule.model.rules import Rule


class ZoneSlots(Budget):
    """A budget that also keeps the turn in the plan's ledger, which it first brings up to date."""

    def __init__(self, decision: Decision, rule: Rule, holders: Iterable[str]) -> None:
        super().__init__(rule.spec, decision.availability, holders)
        self._decision, self._ledger = decision, decision.plan.ledger
        self._rule, self._nodes = rule.parsed(ZoneBudget), decision.snapshot.nodes
        self._pods = {uid_of(pod): pod for pod in decision.snapshot.pods}
        # Such a pod says that it is Ready until it is collected, and nothing tells its zone.
        stranded = {
            uid
            for uid in decision.availability.counted
            if self._nodes.has_lost_its_node(self._pods[uid])
        }
        self._disturbed: dict[str, set[str]] = collections.defaultdict(set)
        """By zone, the pods that are down or granted."""
        for uid in self._down_pods() | self.holders | stranded:
            self._disturbed[self._zone(uid)].add(uid)
        self._available = collections.Counter(
            place_of(self._zone(uid), decision.availability.owners.of(uid))
            for uid in (decision.availability.available & self._pods.keys()) - stranded
        )
        self._has_taken_turn = False
        self._update_turn()
        turn = self._ledger.turn
        self._owns_unplaced = bool(turn and self._others_lost_none(turn))
        """Whether the unplaced pods can only be the loss of the turn's own zone."""

    def refusal(self, entry: Entry) -> str:
        if self.is_free(entry):
            return ""
        zone, turn = self._zone(entry.uid), self._ledger.turn
        if not zone:
            return self._why_no_zone(self._pods[entry.uid])
        if shortage := self.shortage():
            return shortage
        if others := self._disturbed.keys() - {zone, NO_ZONE}:
            return f"{min(others)} has pods down or granted"
        if self._unplaced and not (turn and turn.zone == zone and self._owns_unplaced):
            pods = "1 pod is" if self._unplaced == 1 else f"{self._unplaced} pods are"
            return f"{pods} missing or unscheduled, and may not be of {zone}"
        if not turn or turn.zone == zone:
            return ""
        if end := cool_down_end(turn, self._rule):
            return f"{turn.zone} is cooling down until {timestamp(end)}"
        return f"{turn.zone} has not recovered yet"

    def grant(self, entry: Entry) -> None:
        zone, takes_turn = self._zone(entry.uid), not self.is_free(entry)
        super().grant(entry)
        if takes_turn and not self._has_taken_turn:  # every grant of one pass is of one zone
            self._take_turn(zone, name_of(self._pods[entry.uid]))
        if entry.uid in self.holders:
            self._disturbed[zone].add(entry.uid)

    def _update_turn(self) -> None:
        """Note whether the turn's zone is whole, and end the turn once it has cooled down."""
        decision, turn = self._decision, self._ledger.turn
        if not turn or decision.availability.error:
            return
        if turn.source != self._rule.source:
            turn = self._ledger.turn = Turn(turn.zone, self._rule.source)
        self._note_gains(turn)
        if self._unplaced or self._disturbed.get(turn.zone, set()) - self._scaled_down():
            turn.whole = 0
        elif not turn.whole and decision.grant:
            turn.whole = math.ceil(decision.now)
        if end := cool_down_end(turn, self._rule):
            if end <= decision.now or not self._rule.cool_down_seconds:
                self._ledger.turn = None
            else:
                decision.plan.timers.append(end)

    def _note_gains(self, turn: Turn) -> None:
        """Workloads that have gone are dropped, or a CronJob would fill the ledger."""
        if turn.available is None:
            return
        found = self._decision.availability
        known = set(map(short_uid, (None, *found.missing, *found.owners.unsized.values())))
        turn.gained = {at: count for at, count in turn.gained.items() if workload_at(at) in known}
        for at, count in self._available_outside(turn.zone).items():
            if count > turn.gained.get(at, turn.available.get(at, 0)):
                turn.gained[at] = count
        _forget_excess(turn)

    def _take_turn(self, zone: str, pod: str) -> None:
        if not (self._ledger.turn and self._ledger.turn.zone == zone):
            message = f"{zone} has the turn, beginning with the pod {pod}"
            self._decision.plan.notices.append(PlannedEvent("ZoneStarted", message))
        turn = self._ledger.turn = Turn(zone, self._rule.source, self._available_outside(zone))
        _forget_excess(turn)
        self._has_taken_turn, self._owns_unplaced = True, turn.available is not None

    def _zone(self, uid: str) -> str:
        return self._rule.zone_of(self._pods[uid], self._nodes)

    @property
    def _unplaced(self) -> int:
        return self.missing + len(self._disturbed.get(NO_ZONE, ()))

    def _down_pods(self) -> set[str]:
        """If one of a workload's pods counts as down, all of them that are not up do.

        Of a workload with spare pods the budget counts only some, which may be of the wrong zone.
        """
        found = self._availability
        down = found.counted - found.available
        ailing = {found.owners.of_pod[uid] for uid in down if uid in found.owners.of_pod}
        return down | {
            uid
            for uid, pod in self._pods.items()
            if uid not in found.available
            and found.owners.of_pod.get(uid) in ailing
            and not is_leaving(pod)
        }

    def _scaled_down(self) -> set[str]:
        """The holders that are no loss to their zone."""
        entries = (entry for entry in self._ledger.entries if entry.uid in self.holders)
        return {entry.uid for entry in entries if self.is_scale_down(entry)}

    def _available_outside(self, zone: str) -> dict[str, int]:
        """Pods with no zone are included: they may be of any."""
        own = place_of(zone, None)
        return {
            at: count for at, count in sorted(self._available.items()) if not at.startswith(own)
        }

    def _others_lost_none(self, turn: Turn) -> bool:
        """Whether every other zone still has as many available pods as the turn records.

        A pod that another zone gained since the grant may be the one that is lost. That matters
        only if its workload has unplaced pods: otherwise it was no longer wanted.
        """
        if turn.available is None:
            return False
        found = self._availability
        lacking = [workload for workload, count in found.missing.items() if count]
        unscheduled = map(found.owners.of, self._disturbed.get(NO_ZONE, ()))
        short = set(map(short_uid, (*lacking, *unscheduled)))
        gained = {at: count for at, count in turn.gained.items() if workload_at(at) in short}
        return all(self._available[at] >= count for at, count in (turn.available | gained).items())

    def _why_no_zone(self, pod: Object) -> str:
        if not self._rule.on_node:
            return f"{name_of(pod)} has no label {self._rule.label}"
        if not node_of(pod):
            return f"{name_of(pod)} is on no node"
        gone = ", as it no longer exists" if self._nodes.has_lost_its_node(pod) else ""
        return f"{node_of(pod)} has no label {self._rule.label}{gone}"


def _forget_excess(turn: Turn) -> None:
    """Counts that do not fit are lost, so the zone waits while any pod is unplaced."""
    if json_size(turn) > MOST_TURN_BYTES:
        turn.available, turn.gained = None, {}
