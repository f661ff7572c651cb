"""Which pods are available, which count towards a budget, and how many are missing."""

import collections
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, is_terminating, labels
from oarlock.times import parse_time
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.ledger import Headcount, Workload
from oarlock_transition_rule.model.names import CONTROL_LABEL, SERVICE_AVAILABLE_LABEL


@dataclass(frozen=True)
class Owners:
    """The workloads that exist behind a rule set's pods, and those its ledger remembers."""

    desired: Mapping[Workload, int] = field(default_factory=dict)
    of_pod: Mapping[str, Workload] = field(default_factory=dict)
    """By pod UID."""
    siblings: Sequence[Object] = ()
    """Their pods that the rule set does not select."""
    doubt: str = ""
    """Why they could not be read."""
    unsized: Mapping[str, Workload] = field(default_factory=dict)
    """By pod UID, the owners that do not say how many pods they want."""
    recreating: Set[str] = frozenset()
    """The pods that a Recreate rollout must remove before it starts any."""
    unwatched: bool = False
    """Some can change without waking the key."""

    def of(self, uid: str) -> Workload | None:
        return self.of_pod.get(uid) or self.unsized.get(uid)


@dataclass
class Census:
    """Pods are named by UID."""

    owners: Owners
    counted: set[str] = field(default_factory=set)
    available: set[str] = field(default_factory=set)
    missing: dict[Workload, int] = field(default_factory=dict)
    available_by_owner: dict[Workload, set[str]] = field(default_factory=dict)
    """Unselected siblings included."""
    living: collections.Counter[Workload] = field(default_factory=collections.Counter)
    """How many selected pods each unsized owner has."""
    recheck_after: float | None = None
    doubt: str = ""


def uid_of(pod: Object) -> str:
    return str(pod["metadata"]["uid"])


def has_finished(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_leaving(pod: Object) -> bool:
    return is_terminating(pod) or has_finished(pod)


def is_serving(pod: Object) -> bool:
    """Available, unless an unavailability function says otherwise."""
    ready = (condition(pod, "Ready") or {}).get("status") == "True"
    has = labels(pod)
    withdrawn = has.get(CONTROL_LABEL) == "true" and SERVICE_AVAILABLE_LABEL not in has
    return ready and not (withdrawn or is_leaving(pod))


def count_missing(pods: Sequence[Object], owners: Owners) -> dict[Workload, int]:
    present = collections.Counter(
        owners.of_pod.get(uid_of(pod)) for pod in (*pods, *owners.siblings) if not is_leaving(pod)
    )
    return {owner: max(0, wanted - present[owner]) for owner, wanted in owners.desired.items()}


def take_census(
    pods: Sequence[Object],
    owners: Owners,
    extensions: Extensions,
    headcounts: Iterable[Headcount] = (),
) -> Census:
    census = Census(owners, missing=count_missing(pods, owners), doubt=owners.doubt)
    _find_available(census, pods, extensions)
    by_owner = collections.defaultdict(list)
    for pod in pods:
        if owner := owners.of(uid_of(pod)):
            by_owner[owner].append(pod)
        elif not has_finished(pod):
            census.counted.add(uid_of(pod))
    present: collections.Counter[Workload] = collections.Counter()
    for owner, own in by_owner.items():
        counted = [uid_of(pod) for pod in own if not is_leaving(pod)]
        if owner in owners.desired:
            # Its leaving pods are already counted, as missing or as their replacements. Pods
            # beyond those that it wants, as in a rollout, are no loss while they are not up.
            counted.sort(key=lambda uid: uid not in census.available)
            up = sum(uid in census.available for uid in counted)
            del counted[max(up, owners.desired[owner]) :]
        else:
            census.living[owner] = len(counted)
            counted += _not_replaced(own)
        present[owner] = len(counted)
        census.counted.update(counted)
    for headcount in headcounts:
        census.missing.setdefault(
            headcount.workload, max(0, headcount.pods - present[headcount.workload])
        )
    return census


def _not_replaced(pods: Sequence[Object]) -> list[str]:
    """Of one owner's pods, the failed and terminating ones that no newer pod has succeeded."""
    ended = [p for p in pods if is_leaving(p) and dig(p, "status", "phase") != "Succeeded"]
    if not ended:
        return []
    newest_last = sorted((_created_at(pod), uid_of(pod)) for pod in pods)
    lost = []
    for end, uid in sorted(((_ended_at(pod), uid_of(pod)) for pod in ended), reverse=True):
        index = -2 if newest_last and newest_last[-1][1] == uid else -1
        if len(newest_last) >= -index and newest_last[index][0] >= end:
            del newest_last[index]
        else:
            lost.append(uid)
    return lost


def _created_at(pod: Object) -> float:
    return parse_time(pod["metadata"]["creationTimestamp"]).timestamp()


def _ended_at(pod: Object) -> float:
    metadata, ends = pod["metadata"], []
    if is_terminating(pod):
        grace = metadata.get("deletionGracePeriodSeconds") or 0
        ends.append(parse_time(metadata["deletionTimestamp"]).timestamp() - grace)
    if has_finished(pod) and (since := (condition(pod, "Ready") or {}).get("lastTransitionTime")):
        ends.append(parse_time(since).timestamp())
    return max(_created_at(pod), min(ends, default=0))


def _find_available(census: Census, pods: Sequence[Object], extensions: Extensions) -> None:
    owners = census.owners
    delays = []
    for pod in (*pods, *owners.siblings):
        try:
            answers = extensions.unavailable(pod)
        except ExtensionFailed as error:
            census.doubt = census.doubt or str(error)
            continue
        delays += [delay for _, delay in answers if delay is not None]
        if is_serving(pod) and not any(unavailable for unavailable, _ in answers):
            census.available.add(uid := uid_of(pod))
            if owner := owners.of_pod.get(uid):
                census.available_by_owner.setdefault(owner, set()).add(uid)
    census.recheck_after = min(delays, default=None)
