"""List a kind, then watch it, for ever and through every fault."""

import asyncio
import math
import random
from collections.abc import Callable, Mapping
from contextlib import aclosing
from datetime import datetime
from enum import Enum
from typing import Generic, Protocol, TypeVar

import msgspec

from oarlock import times
from oarlock.backoff import Backoff
from oarlock.errors import NotServed, OarlockError, describe
from oarlock.keys import Kind, Object
from oarlock.kube.client import Kube, typed
from oarlock.kube.discovery import Resource
from oarlock.kube.errors import ApiError, Expired, Forbidden, NotFound, Unreachable
from oarlock.kube.watch import EventType, watch
from oarlock.logs import log
from oarlock.objects import version_number

T = TypeVar("T")

WATCH_SECONDS = 60
"""Renewing a watch this often is cheap, and bounds how long a silent connection goes unnoticed."""
_NOT_SERVED_SECONDS = 5.0
_SILENCE_SECONDS = 10
"""A watch that says nothing for this long, and then ends properly, has nothing left to say."""


class State(Enum):
    LISTING = "listing"
    WATCHING = "watching"
    NOT_SERVED = "not served"
    FORBIDDEN = "forbidden"
    UNAVAILABLE = "unavailable"


class Sink(Protocol[T]):
    """Where a Reflector puts what it sees."""

    def parse(self, raw: msgspec.Raw, resource: Resource) -> T | None:
        """The form to keep an object in, or None to leave it out."""

    def replace(self, items: list[T], version: str) -> None:
        """Take a complete list. A kind that is not served is an empty one, with no version."""

    def update(self, type_: EventType, item: T | None, version: str) -> None:
        """Take one event. With no item, only the version has moved."""

    def state_changed(self) -> None: ...


class Reflector(Generic[T]):
    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        sink: Sink[T],
        *,
        namespace: str = "",
        params: Mapping[str, str] | None = None,
        metadata_only: bool = False,
        watch_seconds: int = WATCH_SECONDS,
    ) -> None:
        self.kube = kube
        self.kind = kind
        self.namespace = namespace
        self.metadata_only = metadata_only
        self._sink = sink
        self._params = params or {}
        self._watch_seconds = watch_seconds
        self._backoff = Backoff(0.2, 5)
        self._resumable = False
        self._silent = False

        self.resource: Resource | None = None
        self.state = State.LISTING
        self.problem = ""
        self.synced = False
        """The sink holds a complete list, and we may still follow it."""
        self.version = ""
        self.last_contact: datetime | None = None

    async def run(self) -> None:
        while True:
            try:
                if not self._resumable:
                    await self._list()
                await self._watch()
            except Exception as error:
                await asyncio.sleep(self._recover(error))

    async def cluster_version(self) -> str:
        """The resourceVersion that a consistent list would have now."""
        assert self.resource
        pages = self.kube.pages(self.resource, self.namespace, {"limit": "1"}, metadata_only=True)
        return (await anext(pages)).metadata.version

    async def _list(self) -> None:
        # Always a consistent read: a cached one could move the sink back in time.
        self.kube.discovery.forget(self.kind)
        resource = await self.kube.discovery.resolve(self.kind)
        items: list[T] = []
        async for page in self.kube.pages(
            resource, self.namespace, self._params, metadata_only=self.metadata_only
        ):
            self.last_contact = times.now()
            parsed = (self._sink.parse(raw, resource) for raw in page.items or ())
            items += [item for item in parsed if item is not None]
            version = page.metadata.version
        self.resource, self.version, self._resumable = resource, version, True
        self._sink.replace(items, version)
        self._enter(State.WATCHING, synced=True)

    async def _watch(self) -> None:
        assert self.resource
        # Events get no bookmarks. In a quiet cluster their version would age until it is refused.
        checkpoint = await self.cluster_version() if self._silent else ""
        loop = asyncio.get_running_loop()
        started, after, self._silent = loop.time(), self.version, False
        events = watch(
            self.kube,
            self.resource,
            self.namespace,
            self._params,
            after=self.version,
            seconds=max(1, round(self._watch_seconds * random.uniform(0.75, 1))),
            metadata_only=self.metadata_only,
        )
        async with aclosing(events):
            async for batch in events:
                self.last_contact = times.now()
                self._enter(State.WATCHING, synced=True)
                for type_, version, raw in batch:
                    item = None if type_ == "BOOKMARK" else self._sink.parse(raw, self.resource)
                    self.version = version
                    self._sink.update(type_, item, version)
                    self._backoff.reset()
                    after = ""
        self._silent = bool(after) and loop.time() - started >= _SILENCE_SECONDS
        if self._silent and (version_number(checkpoint) or 0) > (version_number(after) or math.inf):
            self.version = checkpoint
            self._sink.update("BOOKMARK", None, checkpoint)
        if loop.time() - started < 1:  # a server that closes at once must not make us spin
            await asyncio.sleep(self._backoff.next())
        else:
            self._backoff.reset()

    def _recover(self, error: Exception) -> float:
        """Name the state that an error leaves us in. Returns the seconds to wait."""
        problem = describe(error)
        match error:
            case NotServed():
                if self.state is not State.NOT_SERVED:
                    self.resource, self.version = None, ""
                    self._sink.replace([], "")
                self._enter(State.NOT_SERVED, problem, synced=False)
                return _NOT_SERVED_SECONDS
            case Forbidden():
                self._resumable = False
                self._enter(State.FORBIDDEN, problem, synced=False)
            case Expired() | NotFound():
                self._resumable = False
                self._enter(State.LISTING, problem, synced=self.synced)
            case Unreachable() | ApiError():
                if isinstance(error, ApiError) and error.code not in (401, 429, 503):
                    self._resumable = False
                self._enter(State.UNAVAILABLE, problem, synced=self.synced)
            case _:
                if not isinstance(error, OarlockError):
                    log.error("watch failed", kind=str(self.kind), exc_info=error)
                self._resumable = False
                self._enter(State.UNAVAILABLE, problem, synced=self.synced)
        return self._backoff.next()

    def _enter(self, state: State, problem: str = "", *, synced: bool) -> None:
        self.problem = problem
        if (state, synced) != (self.state, self.synced):
            self.state, self.synced = state, synced
            log.info("watch state", kind=str(self.kind), state=state.value, problem=problem)
            self._sink.state_changed()


class View:
    """A sink that keeps a few objects decoded, by name, and reports each change."""

    def __init__(self, changed: Callable[[], None] = lambda: None) -> None:
        self.objects: dict[str, Object] = {}
        self.state_changed = changed

    def parse(self, raw: msgspec.Raw, resource: Resource) -> Object:
        return typed(msgspec.json.decode(raw), resource)

    def replace(self, items: list[Object], version: str) -> None:
        self.objects = {item["metadata"]["name"]: item for item in items}
        self.state_changed()

    def update(self, type_: EventType, item: Object | None, version: str) -> None:
        if item is None:
            return
        if type_ == "DELETED":
            self.objects.pop(item["metadata"]["name"], None)
        else:
            self.objects[item["metadata"]["name"]] = item
        self.state_changed()
