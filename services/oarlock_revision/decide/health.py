"""The conditions that follow from what was observed. None is copied from the old status."""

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
    FAILED_CREATE,
    METRIC_UNSUPPORTED,
    NO_TRAFFIC,
    RESOURCES,
    SCALED_TO_ZERO,
    SERVICE_TIMEOUT,
    TRUE,
    Condition,
    Conditions,
    failed,
    failure_from,
    unknown,
)
from oarlock_revision.model.names import Child
from oarlock_revision.model.observed import Observed
from oarlock_revision.model.persisted_status import PersistedStatus
from oarlock_revision.model.spec import ParsedSpec, ServingState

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


def blocked(type_: str, cause: Condition, observed: Observed, persisted: PersistedStatus) -> Health:
    """Something keeps us from the children. Pods that serve meanwhile are still reported."""
    if persisted.was_ready and observed.ready_pods:
        return Health({**_SERVING, type_: cause})
    deploying = dict.fromkeys(_SERVING, unknown("Deploying"))
    return Health({**deploying, type_: cause}, persisted.waiting_since)


def is_serving(spec: ParsedSpec, observed: Observed, persisted: PersistedStatus) -> bool:
    needed = spec.scaling.needed_pods(observed.replicas, was_ready=persisted.was_ready)
    wants_pods = spec.state == ServingState.ACTIVE and not spec.scaling.scaled_to_zero
    return wants_pods and observed.ready_pods >= needed


def assess(
    spec: ParsedSpec, observed: Observed, persisted: PersistedStatus, now: datetime
) -> Health:
    if spec.state == ServingState.RESERVE:
        return _without_pods(NO_TRAFFIC, "the Revision is in reserve, with no pods", persisted)
    if spec.scaling.scaled_to_zero:
        return _without_pods(SCALED_TO_ZERO, "another autoscaler has its count at 0", persisted)
    autoscaled = _autoscaled(spec, observed)
    if is_serving(spec, observed, persisted):
        return Health({**_SERVING, **autoscaled})
    progress = _progress(spec, observed, persisted)
    conditions = {**dict.fromkeys(_SERVING, progress), **autoscaled}
    deployment = observed.owned(Child.DEPLOYMENT)
    if not deployment:
        return Health(conditions)

    since = persisted.waiting_since or now.replace(microsecond=0)
    if created := deployment["metadata"].get("creationTimestamp"):
        since = max(since, parse_time(created))  # a new Deployment gets the whole deadline
    deadline = since + spec.progress_deadline
    timers = (deadline, deadline + _GRACE)
    return Health(
        {**conditions, **_failure(spec, observed, since, now)},
        waiting_since=since,
        changes_at=next((timer for timer in timers if timer > now), None),
    )


def _without_pods(reason: str, message: str, persisted: PersistedStatus) -> Health:
    rest = TRUE if persisted.was_ready else unknown("Inactive", message)
    return Health({RESOURCES: rest, CONTAINER: rest, ACTIVE: failed(reason, message)})


def _progress(spec: ParsedSpec, observed: Observed, persisted: PersistedStatus) -> Condition:
    needed = spec.scaling.needed_pods(observed.replicas, was_ready=persisted.was_ready)
    message = f"{observed.ready_pods} of {needed} needed pods are ready"
    if missing := [c for c in (Child.DEPLOYMENT, Child.SERVICE) if not observed.owned(c)]:
        message = f"the {missing[0].kind.name} has yet to be created"
    elif obstacle := diagnosis.find_obstacle(observed.pods):
        message += f"; {obstacle.reason}: {obstacle.message}"
    return unknown("Updating" if persisted.was_ready else "Deploying", message)


def _failure(spec: ParsedSpec, observed: Observed, since: datetime, now: datetime) -> Conditions:
    """The most specific cause, if the wait for pods has failed."""
    deployment = observed.owned(Child.DEPLOYMENT)
    refused = condition(deployment, "ReplicaFailure")
    if refused and refused["status"] == "True":
        return {RESOURCES: failure_from(refused, FAILED_CREATE)}
    if not observed.ready_pods and (crash := diagnosis.find_crash_loop(observed.pods, since)):
        return {CONTAINER: crash}
    progressing = condition(deployment, "Progressing") or {}
    stalled = progressing.get("reason") == "ProgressDeadlineExceeded"
    deadline = since + spec.progress_deadline
    if (stalled or now >= deadline) and (obstacle := diagnosis.find_obstacle(observed.pods)):
        return {RESOURCES: obstacle}
    if stalled:
        return {RESOURCES: failure_from(progressing, "")}
    if now >= deadline + _GRACE:
        message = f"too few pods became ready within {format_duration(spec.progress_deadline)}"
        return {RESOURCES: failed(SERVICE_TIMEOUT, message)}
    return {}


def _autoscaled(spec: ParsedSpec, observed: Observed) -> Conditions:
    if not spec.scaling.hpa:
        return {}
    active = condition(observed.owned(Child.HPA), "ScalingActive")
    stuck = None
    if active and active["status"] == "False":
        stuck = failure_from(active, "ScalingInactive")
    if caveat := spec.scaling.caveat:
        message = f"{caveat}; {stuck.reason}: {stuck.message}" if stuck else caveat
        return {AUTOSCALED: failed(METRIC_UNSUPPORTED, message)}
    if dig(active, "status") == "True":
        return {AUTOSCALED: TRUE}
    return {AUTOSCALED: stuck or unknown("Deploying", "the HPA has not reported yet")}
