"""A recording as the beginning of a test."""

from collections.abc import Collection

from oarlock.context import Reader
from oarlock.keys import Key, Kind, Object
from oarlock.offline.kinds import Served, without_crd
from oarlock.queries import Query
from oarlock.recording.format import Recording
from oarlock.recording.playback import NotRecorded, Playback


def kinds_of(recording: Recording) -> list[Served]:
    """Those that it shows to be served, with the best evidence of version and scope last."""
    queries = [read.query.parsed() for read in recording.reads if read.objects is not None]
    seen = [(query.kind, bool(query.namespace or not query.name)) for query in queries]
    made = [write.body for write in recording.result.writes if write.verb in ("create", "apply")]
    for obj in (*filter(None, made), *recording.objects()):
        seen.append((Kind.of(obj), bool(Key.of(obj).namespace)))
    return [without_crd(kind, namespaced=namespaced) for kind, namespaced in seen]


class CoveredReader:
    """Reads the store, where the recording or the test has said what is there.

    The store lacks all that the recorded run did not read, and that must not seem to be absent.
    """

    cached = False
    """As in the recorded run, so that the controller takes the same path."""

    def __init__(self, reader: Reader, playback: Playback, added: Collection[Key]) -> None:
        self._reader = reader
        self._playback = playback
        self._added = added

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        if not any(_is_about(query, key) for key in self._added):
            try:
                await self._playback.read(query)  # which also raises a recorded error
            except NotRecorded as lack:
                lack.add_note("Give what it should find in `objects`, or with `apply`.")
                raise
        return await self._reader.read(query, live=live)

    async def serves(self, kind: Kind) -> bool:
        return any(key.kind == kind for key in self._added) or await self._playback.serves(kind)


def _is_about(query: Query, key: Key) -> bool:
    in_scope = query.namespace in ("", key.namespace) and query.name in ("", key.name)
    return in_scope and query.kind == key.kind
