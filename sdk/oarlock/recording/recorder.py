"""Notes all that a reconcile reads, as it reads it."""

from collections.abc import Awaitable, Sequence
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from oarlock import limits
from oarlock.context import Fetch, Inputs, Reader
from oarlock.errors import describe
from oarlock.keys import Kind, Object
from oarlock.queries import Query
from oarlock.recording.failures import failure_of
from oarlock.recording.format import Input, Read, RecordedQuery
from oarlock.recording.playback import NotRecorded, serves_input
from oarlock.times import Clock

T = TypeVar("T")

_encode = msgspec.json.Encoder(order="deterministic").encode


class Recorder:
    """Stands between a context and its reader, inputs and clock. It leaves nothing out."""

    def __init__(self, reader: Reader, inputs: Inputs, clock: Clock) -> None:
        self.cached = reader.cached
        self.times: list[datetime] = []
        self.reads: list[Read] = []
        self.inputs: list[tuple[Input, Sequence[Kind]]] = []
        """Each with the kinds that it reveals."""
        self.size = 0
        """Of the answers, in bytes. Past the limit they are no longer kept."""
        self._reader = reader
        self._inputs = inputs
        self._clock = clock

    def clock(self) -> datetime:
        self.times.append(self._clock())
        return self.times[-1]

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        recorded = RecordedQuery.of(query)
        try:
            objects = await self._reader.read(query, live=live)
        except (Exception, NotRecorded) as error:
            self.reads.append(Read(recorded, **_failed(error)))
            raise
        self.reads.append(Read(recorded, self._copy(msgspec.json.encode(objects)) or []))
        return objects

    async def serves(self, kind: Kind) -> bool:
        return await self._note(serves_input(kind), self._reader.serves(kind), ())

    async def input(self, name: str, type: type[T], fetch: Fetch[T], reveals: Sequence[Kind]) -> T:
        return await self._note(name, self._inputs.input(name, type, fetch, reveals), reveals)

    async def _note(self, name: str, work: Awaitable[T], reveals: Sequence[Kind]) -> T:
        try:
            value = await work
        except (Exception, NotRecorded) as error:
            self.inputs.append((Input(name, **_failed(error)), reveals))
            raise
        try:
            entry = Input(name, self._copy(_encode(value)))
        except (TypeError, ValueError) as error:
            entry = Input(name, left_out=f"JSON cannot hold it ({describe(error)})")
        self.inputs.append((entry, reveals))
        return value

    def _copy(self, text: bytes) -> Any:
        """The controller may change what it is given."""
        self.size += len(text)
        return msgspec.json.decode(text) if self.size <= limits.RECORDING_BYTES else None


def _failed(error: Exception | NotRecorded) -> dict[str, Any]:
    if isinstance(error, NotRecorded):
        return {"left_out": error.left_out or "the run asks for it only with stand-ins"}
    if failure := failure_of(error):
        return {"error": failure}
    return {"left_out": f"it raised {type(error).__name__}, which a replay cannot"}
