"""One watch request."""

from collections.abc import AsyncGenerator, Mapping
from typing import Literal, NamedTuple

import msgspec

from oarlock.kube.client import Kube, accept
from oarlock.kube.discovery import Resource
from oarlock.kube.errors import from_status

EventType = Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]

_SILENCE_MARGIN = 5
"""A dead connection cannot deliver the server's close, so the client waits only this much more."""


class WatchEvent(NamedTuple):
    type: EventType
    version: str
    object: msgspec.Raw


class _Line(msgspec.Struct):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


class _Metadata(msgspec.Struct):
    version: str = msgspec.field(name="resourceVersion")


class _Versioned(msgspec.Struct):
    metadata: _Metadata


_lines = msgspec.json.Decoder(_Line)
_versions = msgspec.json.Decoder(_Versioned)


async def watch(
    kube: Kube,
    resource: Resource,
    namespace: str,
    params: Mapping[str, str],
    *,
    after: str,
    seconds: int,
    metadata_only: bool = False,
) -> AsyncGenerator[list[WatchEvent], None]:
    """The events after a resourceVersion, in batches, until the server ends the watch.

    The first batch is empty, and says that the server has accepted the watch. An error inside the
    stream is raised as the same ApiError as one in its place would be.
    """
    query = {name: value for name, value in params.items() if value} | {
        "watch": "true",
        "allowWatchBookmarks": "true",
        "resourceVersion": after,
        "timeoutSeconds": str(seconds),
    }
    async with kube.transport.stream(
        resource.path(namespace), query, accept(metadata_only), seconds + _SILENCE_MARGIN
    ) as chunks:
        yield []
        unfinished = b""
        async for chunk in chunks:
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            batch: list[WatchEvent] = []
            for line in map(_lines.decode, filter(None, lines)):
                if line.type == "ERROR":
                    yield batch
                    raise from_status(msgspec.json.decode(line.object))
                version = _versions.decode(line.object).metadata.version
                batch.append(WatchEvent(line.type, version, line.object))
            if batch:
                yield batch
