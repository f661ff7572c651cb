"""The BuildSucceeded condition, from the build's own status."""

from oarlock.fields import dig
from oarlock.keys import Kind, Object
from oarlock_revision.model.builds import Build
from oarlock_revision.model.conditions import TRUE, Condition, failure_from, unknown

_JOB = Kind("Job", "batch")


def build_condition(build: Build, found: Object | None) -> Condition:
    if not found:
        return unknown("BuildNotFound", f"{build} does not exist")
    listed = dig(found, "status", "conditions")
    # The first Knative builds wrote the type under `state`.
    entries = {
        (str(entry.get("type") or entry.get("state")), str(entry.get("status"))): entry
        for entry in (listed if isinstance(listed, list) else ())
        if isinstance(entry, dict)
    }
    if build.kind == _JOB:
        success, failure = ("Complete", "True"), ("Failed", "True")
    else:
        success, failure = ("Succeeded", "True"), ("Succeeded", "False")
    if failure in entries:
        return failure_from(entries[failure], "BuildFailed")
    return TRUE if success in entries else unknown("Building", f"{build} has not finished")
