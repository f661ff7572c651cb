"""The changes that a gateway's feed sends, decoded."""

from typing import NamedTuple

import msgspec

from oarlock.errors import describe
from oarlock.keys import Object
from oarlock.objects import is_newer
from oarlock.v1 import gateway_pb2 as pb

_OBJECT_CHANGES = (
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


_decode_identity = msgspec.json.Decoder(_Identity).decode


class FeedEntry(NamedTuple):
    """A change, with as much of its object as could be read."""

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
        """A bookmark, or the beginning or end of a list. It has no object."""
        return self.change.type not in _OBJECT_CHANGES


def decode(change: pb.Change) -> FeedEntry:
    if change.type not in _OBJECT_CHANGES:
        return FeedEntry(change)
    text, identity = change.object, ("", "", "", "")
    try:
        # The identity comes first, so that even an unreadable object is known to exist.
        metadata = _decode_identity(text).metadata
        identity = (metadata.namespace, metadata.name, metadata.uid, metadata.resourceVersion)
        if metadata.name and metadata.uid and metadata.resourceVersion:
            return FeedEntry(change, *identity, msgspec.json.decode(text))
        problem = "it lacks a name, uid or resourceVersion"
    except (msgspec.DecodeError, RecursionError) as error:
        problem = describe(error)
    return FeedEntry(change, *identity, problem=problem)


def is_at_or_before(version: str, other: str) -> bool:
    """Whether one resourceVersion is known to be no newer than another."""
    return version == other or is_newer(other, version)
