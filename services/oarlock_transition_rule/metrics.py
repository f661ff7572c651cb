"""The service's own Prometheus metrics."""

from prometheus_client import Counter

from oarlock_transition_rule.model.ledger import Ledger

conflicts = Counter(
    "oarlock_transition_ledger_conflicts_total", "Ledger writes that lost a race and began again."
)
guard_verdicts = Counter(
    "oarlock_transition_guard_verdicts_total",
    "Evictions and deletes that the guard answered.",
    ["route", "verdict"],
)
refusals = Counter(
    "oarlock_transition_refusals_total",
    "Requests that were refused, by the kind of rule set and the type of rule.",
    ["kind", "type"],
)
repeated_refusals = Counter(
    "oarlock_transition_repeated_refusals_total", "Refusals that were repeated with no evaluation."
)
approval_calls = Counter(
    "oarlock_transition_approval_calls_total", "Calls to approval servers.", ["method", "result"]
)
surges = Counter(
    "oarlock_transition_surges_total", "Patches that release or return a pod.", ["change"]
)
_slots = Counter(
    "oarlock_transition_slots_total", "Pods that got or gave up a budget's slot.", ["change"]
)
_zone_turns = Counter("oarlock_transition_zone_turns_total", "Turns that a zoneBudget gave a zone.")


def count_new_turn(before: Ledger, after: Ledger) -> None:
    if after.turn and not (before.turn and before.turn.zone == after.turn.zone):
        _zone_turns.inc()


def count_slot_changes(before: Ledger, after: Ledger) -> None:
    old, new = _holders(before), _holders(after)
    _slots.labels("granted").inc(len(new - old))
    _slots.labels("released").inc(len(old - new))


def _holders(ledger: Ledger) -> set[tuple[str, str]]:
    return {(entry.uid, entry.stage) for entry in ledger.entries if entry.slot_since}
