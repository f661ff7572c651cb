"""Waiting for the replacement of a granted pod whose owner does not say how many pods it wants.

Such an owner may also have shrunk or gone, which nothing shows. So the wait has an end.
"""

import math

from oarlock_transition_rule.decide.availability import Availability
from oarlock_transition_rule.decide.plan import PlannedEvent
from oarlock_transition_rule.model.ledger import Headcount, Ledger


def expire_headcounts(ledger: Ledger, now: float) -> list[PlannedEvent]:
    """Returns an Event for each wait that has run out."""
    expired = [count for count in ledger.headcounts if 0 < count.until <= now]
    ledger.headcounts = [count for count in ledger.headcounts if not 0 < count.until <= now]
    return [
        PlannedEvent(
            "PodNotReplaced",
            f"the {count.workload.kind} {count.workload.name} is not back at {count.pods} pods "
            "within replacement-timeout, so those that it lacks no longer count as missing",
        )
        for count in expired
    ]


def update_headcounts(
    ledger: Ledger, before: Ledger, availability: Availability, deadline: float
) -> None:
    """Count an owner's pods at each grant, and keep the count until it has as many again."""
    owners, living = availability.owners, availability.living
    if owners.error:
        return
    counts = {count.workload: count for count in ledger.headcounts}
    had_slot = {entry.uid for entry in before.entries if entry.slot_since}
    granted = set()
    for entry in ledger.entries:
        owner = owners.unsized.get(entry.uid)
        # A controller that deletes its own pod may not want it back.
        if owner and entry.slot_since and not entry.deleted_by_controller:
            granted.add(owner)
            count = counts.setdefault(owner, Headcount(owner, living[owner]))
            if entry.uid not in had_slot:
                count.pods = max(count.pods, living[owner])
    for owner, count in counts.items():
        if owner in granted:
            count.until = 0
        elif not count.until:
            count.until = math.ceil(deadline)
    unsized = availability.missing.keys() - owners.desired.keys()
    ledger.headcounts = [
        count
        for owner, count in sorted(counts.items())
        if owner in granted or (owner in unsized and living[owner] < count.pods)
    ]
