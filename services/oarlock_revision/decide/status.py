"""A Revision's status, the Events that mark its transitions, and both in one sentence."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from oarlock import Object
from oarlock.fields import dig
from oarlock.objects import condition, stamp_conditions
from oarlock_revision.decide.health import SCALED_TO_ZERO, SERVICE_TIMEOUT, Health
from oarlock_revision.model.conditions import (
    ACTIVE,
    BUILD,
    NO_TRAFFIC,
    READY,
    RESOURCES,
    TRUE,
    ready,
)
from oarlock_revision.model.names import Child
from oarlock_revision.model.observed import Observed
from oarlock_revision.model.persisted_status import SERVICE_NAME, Record, container_statuses


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


def build_status(
    revision: Object, health: Health, record: Record, seen: Observed, log_url: str, now: datetime
) -> Object:
    conditions = {**({BUILD: TRUE} if record.built else {}), **health.conditions}
    conditions[READY] = ready(conditions)
    entries = [conditions[type_].entry(type_) for type_ in sorted(conditions)]
    # Once the Active condition stops saying so, the note lasts until the count has been raised.
    at_zero = dig(seen.owned(Child.DEPLOYMENT), "spec", "replicas") == 0
    in_reserve = record.in_reserve and at_zero and conditions[ACTIVE].reason != NO_TRAFFIC
    notes = {
        **dig(revision, "status", "annotations", default={}),
        **replace(record, waiting_since=health.waiting_since, in_reserve=in_reserve).annotations(),
        SERVICE_NAME: dig(seen.owned(Child.SERVICE), "metadata", "name"),
    }
    optional = {
        "annotations": {name: value for name, value in notes.items() if value},
        "containerStatuses": container_statuses(record.digests),
        "initContainerStatuses": container_statuses(record.init_digests),
        "logUrl": log_url.replace("${REVISION_UID}", seen.uid),
    }
    return {
        "observedGeneration": revision["metadata"]["generation"],
        "conditions": stamp_conditions(revision, entries, now),
        "actualReplicas": seen.ready_pods,
        "desiredReplicas": seen.replicas,
        **{name: value for name, value in optional.items() if value},
    }


def events(old: Object, new: Object) -> Iterator[Event]:
    """For the step from one state of a Revision to the next."""

    def turned(type_: str, field: str, value: str) -> bool:
        return bool(dig(condition(new, type_), field) == value != dig(condition(old, type_), field))

    if turned(BUILD, "status", "True"):
        yield Event("BuildSucceeded", "the build has succeeded")
    if turned(BUILD, "status", "False"):
        yield Event("BuildFailed", _cause(condition(new, BUILD)), warning=True)
    if Record.of(new).was_ready and not Record.of(old).was_ready:
        yield Event("RevisionReady", "the Revision's pods are ready")
    if turned(RESOURCES, "reason", SERVICE_TIMEOUT):
        yield Event("RevisionFailed", _cause(condition(new, RESOURCES)), warning=True)


def sentence(revision: Object) -> str:
    """Whether the Revision is Ready, and if not, why."""
    name, summary = revision["metadata"]["name"], condition(revision, READY)
    if dig(summary, "status") != "True":
        return f"{name} is not Ready: {_cause(summary)}"
    if dig(condition(revision, ACTIVE), "reason") == SCALED_TO_ZERO:
        return f"{name} is Ready, and scaled to zero"
    if dig(condition(revision, ACTIVE), "status") == "False":
        return f"{name} is Ready, and in reserve with no pods"
    counts = revision["status"]
    return f"{name} is Ready, with {counts['actualReplicas']} of {counts['desiredReplicas']} pods"


def _cause(entry: Object | None) -> str:
    reason, message = dig(entry, "reason", default=""), dig(entry, "message")
    return f"{message} ({reason})" if message else str(reason)
