"""The build, or any other run, that a Revision waits for."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from oarlock.keys import Kind, is_name
from oarlock_revision.model.errors import InvalidAnnotation, quoted
from oarlock_revision.model.names import BUILD_REF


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


def parse_build_ref(text: str, namespace: str, kinds: Collection[str]) -> Build:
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
