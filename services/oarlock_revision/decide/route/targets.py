"""From a Route's spec to the Revisions that it means, or to the reason why it means none yet."""

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import labels
from oarlock_revision.model.conditions import (
    INVALID_SPEC,
    TRUE,
    Condition,
    failed,
    is_observed,
    stored_condition,
    sum_up,
    unknown,
)
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.names import SERVICE_LABEL
from oarlock_revision.model.route.options import LONGEST_LABEL, host_name
from oarlock_revision.model.route.view import RouteView
from oarlock_revision.model.route_record import Routing
from oarlock_revision.model.traffic import Target, merged, route_targets
from oarlock_revision.model.validation import check_dns_label

REVISION_MISSING = "RevisionMissing"


def checked_targets(route: Object) -> list[Target] | Condition:
    """The spec's targets, or its refusal."""
    try:
        check_dns_label("metadata.name", route["metadata"]["name"])
        targets = route_targets(route)
    except InvalidSpec as error:
        return failed(INVALID_SPEC, str(error))
    for index, target in enumerate(targets):
        if len(host := host_name(route, target.tag)) > LONGEST_LABEL:
            problem = f"the host {host} is longer than {LONGEST_LABEL} characters"
            return failed("ErrorConfig", f"spec.traffic[{index}].tag: {problem}")
    return targets


def latest_ready(configuration: Object | None) -> str:
    name: str = dig(configuration, "status", "latestReadyRevisionName", default="")
    return name


def resolve(view: RouteView) -> Routing | Condition:
    """All of the targets with their Revisions, which exist, or else the worst obstacle."""
    targets = checked_targets(view.route)
    if isinstance(targets, Condition):
        return targets
    targets = [t.resolved(latest_ready(view.configurations.get(t.configuration))) for t in targets]
    outcome = sum_up(_found(target, view) for target in targets)
    return tuple(merged(targets)) if outcome == TRUE else outcome


def _found(target: Target, view: RouteView) -> Condition:
    if target.follows_latest and (outcome := _followed(target.configuration, view)) != TRUE:
        return outcome
    name = target.revision
    if revision := view.revisions.get(name):
        return _of_this_service(revision, view)
    if name in view.expected_revisions:
        return unknown(REVISION_MISSING, f"the Revision {name} has yet to be created")
    return failed(REVISION_MISSING, f"the Revision {name} does not exist")


def _followed(name: str, view: RouteView) -> Condition:
    configuration = view.configurations.get(name)
    if not configuration:
        return failed("ConfigurationMissing", f"the Configuration {name} does not exist")
    if latest_ready(configuration):
        return _of_this_service(configuration, view)
    ready, problem = stored_condition(configuration), f"the Configuration {name} has no ready"
    if ready.status == "False" and is_observed(configuration):
        return failed(REVISION_MISSING, f"{problem} Revision: {ready}")
    return unknown(REVISION_MISSING, f"{problem} Revision yet")


def _of_this_service(obj: Object, view: RouteView) -> Condition:
    """A Service's Route keeps only that Service's Revisions active."""
    service = labels(view.route).get(SERVICE_LABEL)
    if service is None or labels(obj).get(SERVICE_LABEL) == service:
        return TRUE
    what = f"the {obj['kind']} {obj['metadata']['name']}"
    return failed("RevisionNotOwned", f"{what} does not belong to the Service {service}")
