"""What a context stands on. A running service, the harness and a replay each have their own."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, Protocol, TypeVar

from oarlock.keys import Key, Kind, Object
from oarlock.queries import Query

T = TypeVar("T")

Fetch = Callable[[], Awaitable[T] | T]


class Reader(Protocol):
    """Where a context gets objects."""

    cached: bool
    """Its answers may be behind the cluster, and a change to one runs the key again."""

    async def read(self, query: Query, *, live: bool = False) -> list[Object]:
        """The matches, sorted by key. `live` goes past any cache. Raises NotServed."""

    async def serves(self, kind: Kind) -> bool: ...


class Inputs(Protocol):
    """Where a context gets what is not an object of the cluster."""

    async def input(
        self, name: str, type: type[T], fetch: Fetch[T], reveals: Sequence[Kind]
    ) -> T: ...


class _LiveInputs:
    async def input(self, name: str, type: type[T], fetch: Fetch[T], reveals: Sequence[Kind]) -> T:
        value = fetch()
        return await value if inspect.isawaitable(value) else value


LIVE_INPUTS: Inputs = _LiveInputs()


@dataclass(frozen=True)
class Write:
    """One request to change an object."""

    verb: Literal["create", "patch", "apply", "delete"]
    key: Key
    uid: str
    """That of the object which was read; empty if none was."""
    body: Object
    """The object or the patch; empty for a delete."""
    reason: str
    patch_type: Literal["merge", "strategic"] = "merge"
    subresource: str = ""
    propagation: str = "Background"
    resource_version: str = field(default="", kw_only=True)
    """What a delete requires of the object; empty for any. A patch has its own in `body`."""
    before: Object | None = field(default=None, compare=False, repr=False)
    """The object as it was read, to tell what the write changes. None if it was not read."""
    own_object: Object | None = field(default=None, compare=False, repr=False)
    """The key's object, if it has been read."""


class Writer(Protocol):
    """Where a context's effects go. A dry run never reaches it."""

    has_queue: bool
    """Something will run keys later, as `requeue_after` and `enqueue` ask."""

    async def write(self, write: Write) -> Object:
        """Returns the object as it is stored, or the Status of a delete."""

    def event(self, obj: Object, type_: str, reason: str, message: str) -> None: ...

    def enqueue(self, key: Key, *, reason: str, after: timedelta) -> None: ...
