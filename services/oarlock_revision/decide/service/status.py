"""A Service's status. Tools act on it, so it is never True early nor False in passing."""

from datetime import datetime

from oarlock.keys import Object
from oarlock_revision.decide.configuration.record import ConfigurationRecord
from oarlock_revision.decide.service.observed import OUT_OF_DATE, Child, Observed
from oarlock_revision.decide.service.spec import ServiceSpec
from oarlock_revision.model.conditions import (
    ACTIVE,
    INVALID_SPEC,
    METRIC_UNSUPPORTED,
    READY,
    TRUE,
    Condition,
    failed,
    is_observed,
    status_with,
    stored_condition,
    sum_up,
    unknown,
)
from oarlock_revision.model.route_record import entries_of
from oarlock_revision.model.traffic import Target

CONFIGURATIONS_READY = "ConfigurationsReady"
ROUTES_READY = "RoutesReady"

_MISSING = ("RevisionMissing", "ConfigurationMissing")


def build_status(service: Object, observed: Observed, now: datetime) -> Object:
    """It has these three conditions and no other: Argo CD takes any False for a failure."""
    conditions = {
        CONFIGURATIONS_READY: observed.configuration.ready,
        ROUTES_READY: _routes_ready(observed),
    }
    if invalid := observed.invalid:
        about = ROUTES_READY if invalid.field.startswith("spec.traffic") else CONFIGURATIONS_READY
        conditions[about] = conditions[READY] = failed(INVALID_SPEC, str(invalid))
    elif observed.spec and observed.spec.caveat and sum_up(conditions.values()) == TRUE:
        conditions[READY] = Condition("True", METRIC_UNSUPPORTED, observed.spec.caveat)
    fields = {
        "latestCreatedRevisionName": observed.latest_created,
        "latestReadyRevisionName": observed.latest_ready,
        **{name: observed.route.status.get(name) for name in ("url", "address", "traffic")},
    }
    return status_with(service, conditions, fields, now)


def is_ready(service: Object) -> bool:
    """As `kn` and `kubectl wait` judge it."""
    return is_observed(service) and stored_condition(service).status == "True"


def route_obstacle(spec: ServiceSpec, configuration: Child, route: Child) -> Condition | None:
    """Why the Route must stay as it is for now."""
    if route.obstacle:
        return route.obstacle
    if configuration.has_caught_up:
        if configuration.owned and ConfigurationRecord.of(configuration.owned).name_taken:
            return failed("RevisionNameTaken", configuration.ready.message)
        return None
    # The Route would follow a stranger's Configuration, or miss a Revision that is yet to be made.
    if not configuration.owned or spec.names_revisions:
        return unknown(OUT_OF_DATE, "the Route waits for the Configuration")
    return None


def _routes_ready(observed: Observed) -> Condition:
    """The Route's Ready, unless the Route has yet to hear of the Configuration's news."""
    ready = observed.route.ready
    if not (observed.spec and observed.route.has_caught_up):
        return ready
    has_moved = entries_of(observed.record.settled) == entries_of(observed.wanted)
    if ready.status == "True" and not has_moved:
        return unknown("TrafficNotMigrated", "the traffic has yet to move to its new targets")
    is_missing = ready.status == "False" and ready.reason in _MISSING
    if is_missing and not any(_may_fail(target, observed) for target in observed.wanted):
        return unknown(OUT_OF_DATE, f"the Route has yet to catch up; it last said: {ready.message}")
    return ready


def _may_fail(target: Target, observed: Observed) -> bool:
    """Whether the Route's failure can be this target's, with the Configuration as it is now."""
    if not observed.configuration.has_caught_up:
        return False
    # A release under way will replace the latest Revision, and may have yet to make a named one.
    is_unmade = observed.latest_created not in observed.revisions
    if observed.configuration.ready.status == "Unknown" and (target.follows_latest or is_unmade):
        return False
    revision = observed.revisions.get(target.revision)
    states = [stored_condition(revision, type_).status for type_ in (READY, ACTIVE)]
    return not revision or "False" in states or target.revision in observed.record.short_of_pods
