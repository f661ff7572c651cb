"""A Revision's status, the Events that mark its transitions, and its summary in a sentence."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, stamp_conditions
from oarlock_revision.decide.health import Health
from oarlock_revision.model.conditions import (
    ACTIVE,
    BUILD,
    NO_TRAFFIC,
    READY,
    RESOURCES,
    SCALED_TO_ZERO,
    SERVICE_TIMEOUT,
    TRUE,
    ready_condition,
)
from oarlock_revision.model.names import SERVICE_NAME, Child
from oarlock_revision.model.observed import Observed
from oarlock_revision.model.persisted_status import PersistedStatus, container_statuses


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


def build_status(
    revision: Object,
    health: Health,
    persisted: PersistedStatus,
    observed: Observed,
    log_url_template: str,
    now: datetime,
) -> Object:
    conditions = {**({BUILD: TRUE} if persisted.build_succeeded else {}), **health.conditions}
    conditions[READY] = ready_condition(conditions)
    entries = [conditions[type_].entry(type_) for type_ in sorted(conditions)]
    # In Reserve, the Active condition shows that the count of 0 is ours. The annotation takes
    # over when Reserve ends, until the count has been raised.
    at_zero = dig(observed.owned(Child.DEPLOYMENT), "spec", "replicas") == 0
    in_reserve = persisted.in_reserve and at_zero and conditions[ACTIVE].reason != NO_TRAFFIC
    persisted = replace(persisted, waiting_since=health.waiting_since, in_reserve=in_reserve)
    annotations = {
        **dig(revision, "status", "annotations", default={}),
        **persisted.annotations(),
        SERVICE_NAME: dig(observed.owned(Child.SERVICE), "metadata", "name"),
    }
    optional = {
        "annotations": {name: value for name, value in annotations.items() if value},
        "containerStatuses": container_statuses(persisted.digests),
        "initContainerStatuses": container_statuses(persisted.init_digests),
        "logUrl": log_url_template.replace("${REVISION_UID}", observed.uid),
    }
    return {
        "observedGeneration": revision["metadata"]["generation"],
        "conditions": stamp_conditions(revision, entries, now),
        "actualReplicas": observed.ready_pods,
        "desiredReplicas": observed.replicas,
        **{name: value for name, value in optional.items() if value},
    }


def events(old: Object, new: Object) -> Iterator[Event]:
    """For the step from one state of a Revision to the next."""

    def became(type_: str, field: str, value: str) -> bool:
        before, after = dig(condition(old, type_), field), dig(condition(new, type_), field)
        return before != value and bool(after == value)

    if became(BUILD, "status", "True"):
        yield Event("BuildSucceeded", "the build has succeeded")
    if became(BUILD, "status", "False"):
        yield Event("BuildFailed", cause_of(condition(new, BUILD)), warning=True)
    if PersistedStatus.of(new).was_ready and not PersistedStatus.of(old).was_ready:
        yield Event("RevisionReady", "the Revision's pods are ready")
    if became(RESOURCES, "reason", SERVICE_TIMEOUT):
        yield Event("RevisionFailed", cause_of(condition(new, RESOURCES)), warning=True)


def summary(revision: Object) -> str:
    """Whether the Revision is Ready, and if not, why."""
    name = revision["metadata"]["name"]
    ready, active = condition(revision, READY), condition(revision, ACTIVE)
    if dig(ready, "status") != "True":
        return f"{name} is not Ready: {cause_of(ready)}"
    if dig(active, "reason") == SCALED_TO_ZERO:
        return f"{name} is Ready, and scaled to zero"
    if dig(active, "status") == "False":
        return f"{name} is Ready, and in reserve with no pods"
    counts = revision["status"]
    return f"{name} is Ready, with {counts['actualReplicas']} of {counts['desiredReplicas']} pods"


def cause_of(entry: Object | None) -> str:
    reason, message = dig(entry, "reason", default=""), dig(entry, "message")
    return f"{message} ({reason})" if message else str(reason)
