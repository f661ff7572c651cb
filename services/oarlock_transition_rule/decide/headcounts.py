"""Waiting for the replacement of a granted pod whose owner does not say how many pods it wants.

Such an owner may also have shrunk or gone, which nothing shows. So the wait has an end.
"""

import math

from oarlock_transition_rule.decide.availability import Census
from oarlock_transition_rule.model.ledger import Headcount, Ledger


def expire_headcounts(ledger: Ledger, now: float) -> list[tuple[str, str]]:
    """Returns the reason and message of an Event for each wait that has run out."""
    expired = [count for count in ledger.headcounts if 0 < count.until <= now]
    ledger.headcounts = [count for count in ledger.headcounts if not 0 < count.until <= now]
    return [
        (
            "PodNotReplaced",
            f"the {count.workload.kind} {count.workload.name} is not back at {count.pods} pods "
            "within replacement-timeout, so those that it lacks no longer count as missing",
        )
        for count in expired
    ]


def update_headcounts(ledger: Ledger, before: Ledger, census: Census, deadline: float) -> None:
    """Count an owner's pods at each grant, and keep the count until it has as many again."""
    if census.owners.doubt:
        return
    counts = {count.workload: count for count in ledger.headcounts}
    had_slot = {entry.uid for entry in before.entries if entry.held}
    granted = set()
    for entry in ledger.entries:
        # A controller that deletes its own pod may not want it back.
        if entry.held and not entry.by_controller and entry.uid in census.owners.unsized:
            granted.add(owner := census.owners.unsized[entry.uid])
            count = counts.setdefault(owner, Headcount(owner, census.living[owner]))
            if entry.uid not in had_slot:
                count.pods = max(count.pods, census.living[owner])
    for owner, count in counts.items():
        count.until = 0 if owner in granted else count.until or math.ceil(deadline)
    unsized = census.missing.keys() - census.owners.desired.keys()
    ledger.headcounts = [
        count
        for owner, count in sorted(counts.items())
        if owner in granted or (owner in unsized and census.living[owner] < count.pods)
    ]
