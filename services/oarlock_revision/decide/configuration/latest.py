"""Which Revision stands for the template, which is the latest ready, and what that means."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from oarlock.children.ownership import is_controlled_by
from oarlock.keys import Object
from oarlock_revision.decide.configuration import template
from oarlock_revision.decide.configuration.record import ConfigurationRecord, OwnedRevision
from oarlock_revision.decide.leftovers import is_about_to_go
from oarlock_revision.decide.status import Event
from oarlock_revision.model.conditions import TRUE, Condition, failed, stored_condition, unknown

REVISION_FAILED = "RevisionFailed"

Revisions = Mapping[str, OwnedRevision]
"""By name."""


def wanted_name(configuration: Object, record: ConfigurationRecord) -> str:
    """A generation that only spells out a default, or undoes a refused edit, needs no Revision."""
    if record.template_hash == template.template_hash(configuration):
        return record.latest_created
    return template.own_name(configuration) or template.generated_name(configuration)


def obstacle(
    configuration: Object, record: ConfigurationRecord, holder: Object
) -> Condition | None:
    """Why the Revision that has the wanted name does not stand for the template.

    It is False for a conflict, and Unknown if the name is about to be free.
    """
    name = holder["metadata"]["name"]
    if is_about_to_go(holder, configuration):
        return unknown("Deploying", f"an earlier Revision {name} is still being deleted")
    if not is_controlled_by(holder, configuration["metadata"]["uid"]):
        problem = "is not this Configuration's: set spec.template.metadata.name to a free name"
    elif record.template_hash == template.template_hash(configuration):
        return None
    elif OwnedRevision(holder).generation == configuration["metadata"]["generation"]:
        return None  # it was made for this very template, and the status has yet to say so
    elif not template.own_name(configuration):
        problem = "was made from another template: change the template again"
    elif name == record.latest_created and record.template_hash:
        problem = "was made from another template: change spec.template.metadata.name too"
    elif not template.has_spec_of_template(holder, configuration):
        problem = "has another spec: choose another spec.template.metadata.name"
    else:
        return None
    return failed(REVISION_FAILED, f"the Revision {name} already exists, and {problem}")


def with_latest_ready(
    record: ConfigurationRecord, revisions: Revisions, generation: int
) -> ConfigurationRecord:
    """The latest ready only advances, unless the template itself names an earlier Revision.

    `generation` is the last that the latest created Revision stands for.
    """
    latest, present = revisions.get(record.latest_created), revisions.get(record.latest_ready)
    if latest and latest.was_ready:
        return replace(record, latest_ready=latest.name, ready_generation=generation)
    # A status that Knative wrote has no ready generation.
    floor = record.ready_generation or (present.generation if present else 0)
    newer = [each for each in revisions.values() if each.was_ready and each.generation > floor]
    if newest := max(newer, key=lambda each: each.generation, default=None):
        return replace(record, latest_ready=newest.name, ready_generation=newest.generation)
    return replace(record, ready_generation=floor)


def readiness(latest: OwnedRevision) -> Condition:
    """The Configuration's Ready, given its latest created Revision."""
    if latest.has_failed:
        return failed(REVISION_FAILED, f"the Revision {latest.name} has failed: {latest.ready}")
    if latest.was_ready:
        return TRUE
    progress = f": {latest.ready.message}" if latest.ready.message else ""
    return unknown("Deploying", f"the Revision {latest.name} is not ready yet{progress}")


def events(old: Object, new: Object, *, has_revision: bool) -> Iterator[Event]:
    """For the step from one status to the next. `has_revision` is about the template."""
    before, after = ConfigurationRecord.of(old), ConfigurationRecord.of(new)
    if after.latest_ready != before.latest_ready:
        if not before.latest_ready:
            yield Event("ConfigurationReady", "its first Revision is ready")
        yield Event("LatestReadyUpdate", f"the latest ready Revision is {after.latest_ready}")
    was, now = stored_condition(old), stored_condition(new)
    if now.status != "False":
        return
    if not has_revision:
        if now != was:
            yield Event("CreationFailed", now.message, warning=True)
    elif was.status != "False" or after.latest_created != before.latest_created:
        had_served = after.latest_created == after.latest_ready
        reason = "LatestReadyFailed" if had_served else "LatestCreatedFailed"
        yield Event(reason, now.message, warning=True)
