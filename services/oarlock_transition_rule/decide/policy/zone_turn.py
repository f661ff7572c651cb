"""The turn as the ledger, the status and `oarlock why` have it."""

import math

from oarlock.keys import Object
from oarlock_transition_rule.decide.plan import Plan, Snapshot
from oarlock_transition_rule.model.encoding import timestamp
from oarlock_transition_rule.model.ledger import Turn, Workload
from oarlock_transition_rule.model.policy.zone_budget import ZoneBudget

MOST_TURN_BYTES = 48 << 10
"""The room that the ledger keeps for the turn: about 1,500 places."""

_UID_LENGTH = 8
"""Enough to tell a namespace's workloads apart, and the ledger has little room."""


def place_of(zone: str, workload: Workload | None) -> str:
    """What a turn counts pods by. No label's value can hold a slash."""
    return f"{zone}/{short_uid(workload)}"


def short_uid(workload: Workload | None) -> str:
    return workload.uid[:_UID_LENGTH] if workload else ""


def workload_at(place: str) -> str:
    """Its short UID."""
    return place.partition("/")[2]


def cool_down_end(turn: Turn, rule: ZoneBudget) -> int | None:
    """None until the turn's zone is whole."""
    return math.ceil(turn.whole + rule.cool_down_seconds) if turn.whole else None


def zone_status(snapshot: Snapshot, plan: Plan) -> Object | None:
    turn, rule = plan.ledger.turn, snapshot.rule_set.zone_budget
    if not turn:
        return None
    end = rule and cool_down_end(turn, rule)
    return {"name": turn.zone} | ({"coolDownEnds": timestamp(end)} if end else {})


def describe_turn(snapshot: Snapshot, plan: Plan) -> str:
    """Empty if no zone has it."""
    status = zone_status(snapshot, plan)
    if not status:
        return ""
    end = status.get("coolDownEnds")
    return f"{status['name']} has the turn" + (f", and cools down until {end}" if end else "")
