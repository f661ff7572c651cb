"""What the ledger remembers of pods' owners, so that a pod that has gone counts as missing.

An owner that does not say how many pods it wants gets a headcount. It may also have shrunk or
gone, which nothing shows. So the wait for its replacement has an end.
"""

import math

from oarlock_transition_rule.decide.availability import Availability
from oarlock_transition_rule.decide.plan import PlannedEvent
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.ledger import Headcount, Ledger, Workload
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.workloads import Owners

_WORKLOADS_SHARE = 0.4
"""Of the ledger's space, what a zoneBudget may fill with the workloads of its pods."""


def remember_workloads(
    ledger: Ledger, availability: Availability, rule_set: RuleSet, space: int
) -> None:
    """Keep the owner of each granted pod until it lacks no pod. A zoneBudget keeps all that fit."""
    owners = availability.owners
    if owners.error:
        return
    granted = {
        owners.of_pod[entry.uid]
        for entry in ledger.entries
        if entry.slot_since and entry.uid in owners.of_pod
    }
    short = {workload for workload in ledger.workloads if availability.missing.get(workload)}
    kept = granted | short
    if rule_set.of_type("zoneBudget"):
        kept |= _smallest_that_fit(owners, kept, int(space * _WORKLOADS_SHARE))
    ledger.workloads = sorted(kept)


def _smallest_that_fit(owners: Owners, kept: set[Workload], room: int) -> set[Workload]:
    """A small one most easily loses its last pod. One that wants none cannot lack any."""
    room -= sum(map(json_size, kept))
    others = {workload for workload in owners.of_pod.values() if owners.desired[workload]} - kept
    chosen = set()
    for workload in sorted(others, key=lambda each: (owners.desired[each], each)):
        room -= json_size(workload)
        if room < 0:
            break
        chosen.add(workload)
    return chosen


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
