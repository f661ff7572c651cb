"""What each kind's reconcile tells a plan: what it refuses, assumes, and leaves to Kubernetes."""

from collections.abc import Iterator, Mapping

from oarlock import Object, Remark
from oarlock_revision.decide.configuration.record import ConfigurationRecord
from oarlock_revision.digests.images import has_digest
from oarlock_revision.model.conditions import (
    INVALID_SPEC,
    NOT_OWNED,
    Condition,
    failed,
    stored_condition,
)
from oarlock_revision.model.errors import quoted
from oarlock_revision.model.route_record import RouteRecord

_NAME_TAKEN = "RevisionNameTaken"
_NAME_THEIR_FIELD = (INVALID_SPEC, "ErrorConfig")
"""The reasons whose message begins with the field at fault."""
_FIELD_AT_FAULT = {
    NOT_OWNED: "metadata.name",
    _NAME_TAKEN: "spec.template.metadata.name",
    "SplitUnsupported": "spec.traffic",
}


def refusals(*causes: Condition | None) -> Iterator[Remark]:
    """Of these causes, those that no wait will mend."""
    for cause in filter(None, causes):
        if cause.reason in _NAME_THEIR_FIELD:
            field, _, problem = cause.message.partition(": ")
            yield Remark.refusal(field, f"{problem} ({cause.reason})")
        elif cause.reason in _FIELD_AT_FAULT and cause.status == "False":
            yield Remark.refusal(_FIELD_AT_FAULT[cause.reason], str(cause))


def assumed_digests(digests: Mapping[str, str]) -> Iterator[Remark]:
    """Only a plan stores a tag where a digest belongs."""
    for image in digests.values():
        if image and not has_digest(image):
            tag = quoted(image, 300)
            yield Remark.assumption(f"the tag {tag} stands in for its digest: no registry is asked")


def end_of_revision(revision: Object, *, changes_pods: bool) -> Iterator[Remark]:
    ready = stored_condition(revision)
    if ready.status == "Unknown" and ready.reason in ("Deploying", "Updating"):
        yield Remark.end("Kubernetes would start its pods, and it is Ready only once they are")
    elif changes_pods:
        yield Remark.end("Kubernetes would bring its pods in line with its Deployment")


def on_configuration(configuration: Object) -> Iterator[Remark]:
    record, ready = ConfigurationRecord.of(configuration), stored_condition(configuration)
    yield from refusals(failed(_NAME_TAKEN, ready.message) if record.name_taken else ready)
    if record.latest_ready not in ("", record.latest_created) and ready.status == "Unknown":
        new, old = record.latest_created, record.latest_ready
        yield Remark.end(f"{new} takes the place of {old} only once it is Ready")


def on_route(route: Object, assigned: Condition) -> Iterator[Remark]:
    ready = stored_condition(route)
    if refused := list(refusals(assigned, ready)):
        yield from refused
    elif assigned.status != "True":
        yield Remark.end(f"its traffic moves only once its targets are Ready: {assigned.message}")
    elif ready.status != "True":
        yield Remark.end(f"it is not Ready yet: {ready.message}")
    elif RouteRecord.of(route).draining:
        yield Remark.end("a Revision that lost its traffic is parked only after the drain period")
