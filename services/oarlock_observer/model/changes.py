"""The feed's entries, decoded."""

from typing import NamedTuple

import msgspec

from oarlock.errors import describe
from oarlock.keys import Object
from oarlock.v1 import gateway_pb2 as pb

_OF_OBJECTS = (
    pb.CHANGE_TYPE_ADDED,
    pb.CHANGE_TYPE_MODIFIED,
    pb.CHANGE_TYPE_DELETED,
    pb.CHANGE_TYPE_LISTED,
)


class _Metadata(msgspec.Struct):
    namespace: str = ""
    name: str = ""
    uid: str = ""
    resourceVersion: str = ""


class _Identity(msgspec.Struct):
    metadata: _Metadata


class Entry(NamedTuple):
    change: pb.Change
    namespace: str = ""
    name: str = ""
    uid: str = ""
    version: str = ""
    object: Object | None = None
    problem: str = ""
    """Why the change has an object that could not be read."""

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_marker(self) -> bool:
        return self.change.type not in _OF_OBJECTS


def decode(change: pb.Change) -> Entry:
    entry, text = Entry(change), change.object
    if entry.is_marker:
        return entry
    try:
        # Apart from the rest, so that even an object that cannot be read is known to exist.
        metadata = msgspec.json.decode(text, type=_Identity).metadata
        entry = Entry(change, *msgspec.structs.astuple(metadata))
        if not all(entry[1:5]):
            return entry._replace(problem="it lacks a namespace, name, uid or resourceVersion")
        return entry._replace(object=msgspec.json.decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        return entry._replace(problem=describe(error))
