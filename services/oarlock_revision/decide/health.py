"""The conditions that follow from what was observed. Nothing is carried over from the last pass."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from oarlock.fields import dig
from oarlock.objects import condition
from oarlock.times import format_duration, parse_time
from oarlock_revision.decide import diagnosis
from oarlock_revision.model.conditions import (
    ACTIVE,
    AUTOSCALED,
    CONTAINER,
    NO_TRAFFIC,
    RESOURCES,
    TRUE,
    Condition,
    Conditions,
    failed,
    mirrored,
    unknown,
)
from oarlock_revision.model.names import Child
from oarlock_revision.model.observed import Observed
from oarlock_revision.model.persisted_status import Record
from oarlock_revision.model.spec import Intent, State

SERVICE_TIMEOUT = "ServiceTimeout"
SCALED_TO_ZERO = "ScaledToZero"

_GRACE = timedelta(seconds=30)
"""After the deadline, for the Deployment to name a better cause than a timeout."""
_SERVING = dict.fromkeys((RESOURCES, CONTAINER, ACTIVE), TRUE)


@dataclass(frozen=True)
class Health:
    conditions: Conditions
    waiting_since: datetime | None = None
    changes_at: datetime | None = None
    """When time alone will change the answer."""


def retired() -> Health:
    inactive = failed("Inactive", "the Revision is retired")
    return Health({RESOURCES: inactive, ACTIVE: inactive, CONTAINER: unknown("Inactive")})


def blocked(type_: str, cause: Condition, seen: Observed, record: Record) -> Health:
    """Something keeps us from the children. Pods that serve meanwhile are still reported."""
    serving = record.was_ready and seen.ready_pods
    others = _SERVING if serving else dict.fromkeys(_SERVING, unknown("Deploying"))
    return Health({**others, type_: cause}, None if serving else record.waiting_since)


def is_serving(intent: Intent, seen: Observed, record: Record) -> bool:
    needed = intent.scaling.needed(seen.replicas, was_ready=record.was_ready)
    return intent.state == State.ACTIVE and not intent.scaling.idle and seen.ready_pods >= needed


def assess(intent: Intent, seen: Observed, record: Record, now: datetime) -> Health:
    if intent.state == State.RESERVE:
        return _without_pods(NO_TRAFFIC, "the Revision is in reserve, with no pods", record)
    if intent.scaling.idle:
        return _without_pods(SCALED_TO_ZERO, "another autoscaler has its count at 0", record)
    autoscaled = _autoscaled(intent, seen)
    if is_serving(intent, seen, record):
        return Health({**_SERVING, **autoscaled})
    progress = _progress(intent, seen, record)
    conditions = {**dict.fromkeys(_SERVING, progress), **autoscaled}
    deployment = seen.owned(Child.DEPLOYMENT)
    if not deployment:
        return Health(conditions)

    since = record.waiting_since or now.replace(microsecond=0)
    if created := deployment["metadata"].get("creationTimestamp"):
        since = max(since, parse_time(created))  # a new Deployment gets the whole deadline
    timers = (since + intent.deadline, since + intent.deadline + _GRACE)
    return Health(
        {**conditions, **_failure(intent, seen, since, now)},
        waiting_since=since,
        changes_at=next((timer for timer in timers if timer > now), None),
    )


def _without_pods(reason: str, message: str, record: Record) -> Health:
    rest = TRUE if record.was_ready else unknown("Inactive", message)
    return Health({RESOURCES: rest, CONTAINER: rest, ACTIVE: failed(reason, message)})


def _progress(intent: Intent, seen: Observed, record: Record) -> Condition:
    needed = intent.scaling.needed(seen.replicas, was_ready=record.was_ready)
    message = f"{seen.ready_pods} of {needed} needed pods are ready"
    if missing := [c for c in (Child.DEPLOYMENT, Child.SERVICE) if not seen.owned(c)]:
        message = f"the {missing[0].kind.name} has yet to be created"
    elif obstacle := diagnosis.obstacle(seen.pods):
        message += f"; {obstacle.reason}: {obstacle.message}"
    return unknown("Updating" if record.was_ready else "Deploying", message)


def _failure(intent: Intent, seen: Observed, since: datetime, now: datetime) -> Conditions:
    """The most telling cause, if the wait for pods has failed."""
    deployment = seen.owned(Child.DEPLOYMENT)
    refused = condition(deployment, "ReplicaFailure")
    if refused and refused["status"] == "True":
        return {RESOURCES: mirrored(refused, "FailedCreate")}
    if not seen.ready_pods and (crash := diagnosis.crash(seen.pods, since)):
        return {CONTAINER: crash}
    progressing = condition(deployment, "Progressing") or {}
    stalled = progressing.get("reason") == "ProgressDeadlineExceeded"
    if (stalled or now >= since + intent.deadline) and (obstacle := diagnosis.obstacle(seen.pods)):
        return {RESOURCES: obstacle}
    if stalled:
        return {RESOURCES: mirrored(progressing, "")}
    if now >= since + intent.deadline + _GRACE:
        message = f"too few pods became ready within {format_duration(intent.deadline)}"
        return {RESOURCES: failed(SERVICE_TIMEOUT, message)}
    return {}


def _autoscaled(intent: Intent, seen: Observed) -> Conditions:
    if not intent.scaling.hpa:
        return {}
    active = condition(seen.owned(Child.HPA), "ScalingActive")
    stuck = active and active["status"] == "False" and mirrored(active, "ScalingInactive")
    if caveat := intent.scaling.caveat:
        message = f"{caveat}; {stuck.reason}: {stuck.message}" if stuck else caveat
        return {AUTOSCALED: failed("MetricUnsupported", message)}
    if dig(active, "status") == "True":
        return {AUTOSCALED: TRUE}
    return {AUTOSCALED: stuck or unknown("Deploying", "the HPA has not reported yet")}
