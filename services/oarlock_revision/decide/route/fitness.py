"""Whether a Revision can take new traffic. Ready alone promises no pods."""

from datetime import datetime, timedelta

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, controller_of, is_terminating, labels
from oarlock.times import format_duration
from oarlock_revision.decide.route.targets import REVISION_MISSING
from oarlock_revision.model import names
from oarlock_revision.model.conditions import (
    ACTIVE,
    NO_TRAFFIC,
    TRUE,
    Condition,
    failed,
    stored_condition,
    unknown,
)
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.options import SpecOptions
from oarlock_revision.model.route.view import RouteView
from oarlock_revision.model.scaling import parse_scaling
from oarlock_revision.model.spec import ServingState, progress_deadline

_WAKING = "it is being woken"


def readiness(revision: Object) -> Condition:
    """What is asked of a named target, even at 0 percent."""
    ready, what = stored_condition(revision), f"the Revision {revision['metadata']['name']}"
    if ready.status == "False":
        return failed(REVISION_MISSING, f"{what} has failed: {ready}")
    if ready.status == "Unknown":
        return unknown(REVISION_MISSING, f"{what} is not ready yet: {ready}".removesuffix(": "))
    return TRUE


def fitness(name: str, view: RouteView, options: SpecOptions) -> Condition:
    """What is asked of a Revision whose share would grow, or that gains a tag."""
    revision = view.revisions[name]
    if (ready := readiness(revision)).status == "False":
        return ready
    have, floor = len(view.pods_of(name, ready=True)), _floor(revision, options)
    obstacle = _obstacle(revision, view.name)
    if have >= floor and not obstacle:
        return TRUE
    count = f"the Revision {name} has {have} of {floor} needed pods ready"
    return unknown(REVISION_MISSING, f"{count}; {obstacle}" if obstacle else count)


def is_running_for(route_name: str, revision: Object) -> bool:
    """Whether it is Ready and active, and will stay active once the Route has recorded it."""
    return not (is_terminating(revision) or _obstacle(revision, route_name))


def has_no_deadline(revision: Object) -> bool:
    """Whether its own status would never report that the missing pods do not come."""
    ready = stored_condition(revision)
    return ready.status == "True" or (ready.status, ready.reason) == ("Unknown", "Inactive")


def deadline(revision: Object, since: datetime, options: SpecOptions) -> datetime:
    try:
        return since + progress_deadline(revision, options)
    except InvalidSpec:
        return since + options.progress_deadline


def timed_out(waiting: Condition, waited: timedelta) -> Condition:
    return failed(REVISION_MISSING, f"after {format_duration(waited)}, {waiting.message}")


def _obstacle(revision: Object, route_name: str) -> str:
    """What keeps it from new traffic, apart from the count of its pods."""
    state = annotations(revision).get(names.SERVING_STATE)
    routing_state = labels(revision).get(names.ROUTING_STATE_LABEL)
    if state not in (None, ServingState.ACTIVE):
        return f"its annotation {names.SERVING_STATE} keeps it inactive"
    if dig(controller_of(revision), "kind") == names.CONFIGURATION.name:
        # The Configuration takes the Route off this list before it parks the Revision, and then
        # looks at the Route again. So a Route that it lists here cannot be overlooked.
        routes = annotations(revision).get(names.ROUTES, "").split(",")
        if routing_state != "active" or route_name not in routes:
            return _WAKING
    elif state is None and routing_state == "reserve":
        return f"its label {names.ROUTING_STATE_LABEL} keeps it in reserve"
    ready, active = stored_condition(revision), stored_condition(revision, ACTIVE)
    if active.reason == NO_TRAFFIC:
        return _WAKING
    if ready.status == "Unknown" and ready.reason in ("", "Deploying", "Updating"):
        # Its message begins with a count of pods, and goes on to what holds them up.
        return ready.message.partition("; ")[2] or "it is starting"
    causes = (
        str(cause) or "it is not active" for cause in (ready, active) if cause.status != "True"
    )
    return next(causes, "")


def _floor(revision: Object, options: SpecOptions) -> int:
    """Another autoscaler may hold the count below min-scale."""
    try:
        floor = parse_scaling(annotations(revision), options.default_max_scale).floor
    except InvalidSpec:  # its status is about to say so
        floor = 1
    desired: int = dig(revision, "status", "desiredReplicas") or floor
    return min(floor, desired)
