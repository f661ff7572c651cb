"""A recording as the beginning of a test."""

import math
from collections.abc import Collection, Iterator
from typing import Any

from oarlock import pause
from oarlock.context import Reader
from oarlock.fields import Path, dig
from oarlock.keys import Key, Kind, Object
from oarlock.objects import merge
from oarlock.offline.kinds import Served, without_crd
from oarlock.queries import Query
from oarlock.recording.format import Recording
from oarlock.recording.playback import NotRecorded, Playback

_REMEDY = "Give what it should find in `objects`. If that is nothing, name its kind in `complete`."


def kinds_of(recording: Recording) -> list[Served]:
    """Those that it shows to be served, with the best evidence of version and scope last."""
    queries = [read.query.parsed() for read in recording.reads if read.objects is not None]
    seen = [(query.kind, bool(query.namespace or not query.name)) for query in queries]
    made = [write.body for write in recording.result.writes if write.verb in ("create", "apply")]
    for obj in (*filter(None, made), *recording.objects()):
        seen.append((Kind.of(obj), bool(Key.of(obj).namespace)))
    return [without_crd(kind, namespaced=namespaced) for kind, namespaced in seen]


def objects_of(recording: Recording) -> list[Object]:
    """A read with `fields` may lack the very labels that it selected by, so they are put back."""
    objects = {Key.of(obj): obj for obj in recording.objects()}
    reads = [(read.query.parsed(), read.objects or ()) for read in recording.reads]
    proofs = [(proof, Key.of(obj)) for q, found in reads for proof in _proofs(q) for obj in found]
    for (_, path, value), key in sorted(proofs):  # the most exact first
        if dig(objects[key], *path) is None:
            patch: Any = value
            for name in reversed(path):
                patch = {name: patch}
            objects[key] = merge(objects[key], patch)
    # An object is often paused so that its writes can be recorded. The test is to make them.
    if own := objects.get(recording.key):
        objects[recording.key] = merge(own, {"metadata": {"annotations": {pause.ANNOTATION: None}}})
    return list(objects.values())


def _proofs(query: Query) -> Iterator[tuple[float, Path, str]]:
    """For each field that a match must have: how many values would do, and one of them."""
    if query.where:
        yield 1, *query.where
    for label, operator, values in query.selector.requirements:
        path = ("metadata", "labels", label)
        if operator == "In":
            yield len(values), path, min(values)
        elif operator == "Exists":
            yield math.inf, path, ""


class CoveredReader:
    """Reads the store, where the recording or the test has said what is there.

    The store lacks all that the recorded run did not read, and that must not seem to be absent.
    """

    cached = False
    """As in the recorded run, so that the controller takes the same path."""

    def __init__(
        self, reader: Reader, playback: Playback, added: Collection[Key], complete: Collection[Kind]
    ) -> None:
        self._reader = reader
        self._playback = playback
        self._added = added
        self._complete = complete

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        if not (query.kind in self._complete or any(_is_about(query, k) for k in self._added)):
            try:
                await self._playback.read(query)  # which also raises a recorded error
            except NotRecorded as lack:
                lack.add_note(_REMEDY)
                raise
        return await self._reader.read(query, live=live)

    async def serves(self, kind: Kind) -> bool:
        known = kind in self._complete or any(key.kind == kind for key in self._added)
        return known or await self._playback.serves(kind)


def _is_about(query: Query, key: Key) -> bool:
    in_scope = query.namespace in ("", key.namespace) and query.name in ("", key.name)
    return in_scope and query.kind == key.kind
