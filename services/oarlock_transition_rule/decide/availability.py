"""Which pods are available, which count towards a budget, and how many are missing."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import has_finished
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.ledger import Headcount, Workload
from oarlock_transition_rule.model.pods import created_at, ended_at, is_leaving, is_serving, uid_of
from oarlock_transition_rule.model.policy.surge_marks import released_by
from oarlock_transition_rule.model.workloads import Owners


@dataclass
class Availability:
    """Pods are named by UID."""

    owners: Owners
    pods: Sequence[Object] = ()
    """Those that the rule set selects."""
    counted: set[str] = field(default_factory=set)
    """The pods that count towards a budget, whether up or down."""
    available: set[str] = field(default_factory=set)
    missing: dict[Workload, int] = field(default_factory=dict)
    available_by_owner: dict[Workload, set[str]] = field(default_factory=dict)
    """Unselected siblings included."""
    living: collections.Counter[Workload] = field(default_factory=collections.Counter)
    """For each unsized owner, how many of its selected pods are not leaving."""
    recheck_after: float | None = None
    """The seconds until an unavailability function wants to be asked again."""
    error: str = ""
    """Why the counts cannot be trusted. No slot is given meanwhile."""


def count_availability(
    pods: Sequence[Object],
    owners: Owners,
    extensions: Extensions,
    headcounts: Iterable[Headcount] = (),
) -> Availability:
    availability = Availability(
        owners, pods, missing=count_missing(pods, owners), error=owners.error
    )
    _find_available(availability, pods, extensions)
    by_owner = collections.defaultdict(list)
    for pod in pods:
        if owner := owners.of(uid_of(pod)):
            by_owner[owner].append(pod)
        elif not has_finished(pod):
            availability.counted.add(uid_of(pod))
    present: collections.Counter[Workload] = collections.Counter()
    for owner, owned in by_owner.items():
        living = [uid_of(pod) for pod in owned if not is_leaving(pod)]
        if owner in owners.desired:
            # Its leaving pods are already counted, as missing or as their replacements. Pods
            # beyond those that it wants, as in a rollout, are no loss while they are not up.
            # A released pod is not among those that it wants, so its replacement counts too.
            released = [uid_of(pod) for pod in owned if released_by(pod) and not is_leaving(pod)]
            wanted = [uid for uid in living if uid not in released]
            up = [uid for uid in wanted if uid in availability.available]
            down = [uid for uid in wanted if uid not in availability.available]
            counted = released + up + down[: max(0, owners.desired[owner] - len(up))]
        else:
            availability.living[owner] = len(living)
            counted = living + _not_replaced(owned)
        present[owner] = len(counted)
        availability.counted.update(counted)
    for headcount in headcounts:
        lacking = max(0, headcount.pods - present[headcount.workload])
        availability.missing.setdefault(headcount.workload, lacking)
    return availability


def count_missing(pods: Sequence[Object], owners: Owners) -> dict[Workload, int]:
    """For the owners that say how many pods they want."""
    present = collections.Counter(
        owners.of_pod.get(uid_of(pod))
        for pod in (*pods, *owners.siblings)
        if not (is_leaving(pod) or released_by(pod))
    )
    return {owner: max(0, wanted - present[owner]) for owner, wanted in owners.desired.items()}


def _find_available(
    availability: Availability, pods: Sequence[Object], extensions: Extensions
) -> None:
    owners = availability.owners
    delays = []
    for pod in (*pods, *owners.siblings):
        try:
            answers = extensions.unavailable(pod)
        except ExtensionFailed as error:
            availability.error = availability.error or str(error)
            continue
        delays += [delay for _, delay in answers if delay is not None]
        if is_serving(pod) and not any(unavailable for unavailable, _ in answers):
            uid = uid_of(pod)
            availability.available.add(uid)
            if owner := owners.of_pod.get(uid):
                availability.available_by_owner.setdefault(owner, set()).add(uid)
    availability.recheck_after = min(delays, default=None)


def _not_replaced(pods: Sequence[Object]) -> list[str]:
    """Of one owner's pods, the failed and terminating ones that have no replacement.

    Any other pod that was created after one ended can be its replacement, but for that one only.
    """
    ended = [p for p in pods if is_leaving(p) and dig(p, "status", "phase") != "Succeeded"]
    if not ended:
        return []
    candidates = sorted((created_at(pod), uid_of(pod)) for pod in pods)
    lost = []
    for end, uid in sorted(((ended_at(pod), uid_of(pod)) for pod in ended), reverse=True):
        newest = len(candidates) - 1
        if newest >= 0 and candidates[newest][1] == uid:  # a pod cannot replace itself
            newest -= 1
        if newest >= 0 and candidates[newest][0] >= end:
            del candidates[newest]
        else:
            lost.append(uid)
    return lost
