"""The build, or any other run, that a Revision waits for."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from oarlock import Kind, Object
from oarlock.fields import dig
from oarlock.keys import is_name
from oarlock_revision.model.conditions import TRUE, Condition, mirrored, unknown
from oarlock_revision.model.errors import InvalidAnnotation, quoted
from oarlock_revision.model.names import BUILD_REF

_JOB = Kind("Job", "batch")


class _Reference(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    api_version: str
    kind: str
    name: str
    namespace: str = ""


@dataclass(frozen=True)
class Build:
    kind: Kind
    """Without a version: the gateway has one watch for a kind, whichever version users name."""
    name: str

    def __str__(self) -> str:
        return f"the {self.kind.name} {self.name}"


def read_build(text: str, namespace: str, kinds: Collection[str]) -> Build:
    try:
        reference = msgspec.json.decode(text, type=_Reference)
    except msgspec.DecodeError as error:
        problem = f"must be JSON with apiVersion, kind and name ({error})"
        raise InvalidAnnotation(BUILD_REF, problem) from None
    kind = Kind(reference.kind, reference.api_version.rpartition("/")[0])
    if kind not in map(Kind.parse, kinds):
        problem = f"{quoted(kind)} is not among the operator's build-kinds ({', '.join(kinds)})"
        raise InvalidAnnotation(BUILD_REF, problem)
    if reference.namespace not in ("", namespace) or not is_name(reference.name):
        raise InvalidAnnotation(BUILD_REF, "must name an object in the Revision's own namespace")
    return Build(kind, reference.name)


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
        return mirrored(entries[failure], "BuildFailed")
    return TRUE if success in entries else unknown("Building", f"{build} has not finished")
