"""Which pods are available, which count towards a budget, and how many are missing."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, is_terminating, labels
from oarlock_transition_rule.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.ledger import Workload
from oarlock_transition_rule.names import CONTROL_LABEL, SERVICE_AVAILABLE_LABEL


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


@dataclass
class Census:
    """Pods are named by UID."""

    owners: Owners
    counted: set[str] = field(default_factory=set)
    available: set[str] = field(default_factory=set)
    missing: dict[Workload, int] = field(default_factory=dict)
    available_by_owner: dict[Workload, set[str]] = field(default_factory=dict)
    """Unselected siblings included."""
    recheck_after: float | None = None
    doubt: str = ""


def uid_of(pod: Object) -> str:
    return str(pod["metadata"]["uid"])


def has_finished(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_serving(pod: Object) -> bool:
    """Available, unless an unavailability function says otherwise."""
    ready = (condition(pod, "Ready") or {}).get("status") == "True"
    has = labels(pod)
    withdrawn = has.get(CONTROL_LABEL) == "true" and SERVICE_AVAILABLE_LABEL not in has
    return ready and not (withdrawn or is_terminating(pod) or has_finished(pod))


def count_missing(pods: Sequence[Object], owners: Owners) -> dict[Workload, int]:
    present = collections.Counter(
        owners.of_pod.get(uid_of(pod))
        for pod in (*pods, *owners.siblings)
        if not is_terminating(pod)
    )
    return {owner: max(0, wanted - present[owner]) for owner, wanted in owners.desired.items()}


def take_census(pods: Sequence[Object], owners: Owners, extensions: Extensions) -> Census:
    census = Census(owners, missing=count_missing(pods, owners), doubt=owners.doubt)
    for pod in pods:
        # A workload's terminating pod is already counted, as missing or as its replacement.
        if not (is_terminating(pod) and uid_of(pod) in owners.of_pod):
            census.counted.add(uid_of(pod))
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
    return census
