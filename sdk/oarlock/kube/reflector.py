"""List a kind, then watch it, for ever and through every fault."""

import asyncio
import random
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from datetime import datetime
from enum import Enum
from typing import Generic, Protocol, TypeVar

import msgspec

from oarlock import times
from oarlock.errors import NotServed, describe
from oarlock.host.liveness import STEADY_SECONDS, Health
from oarlock.host.logs import log
from oarlock.keys import EVENT, Key, Kind, Object
from oarlock.kube import decoding
from oarlock.kube.client import Kube, Page, typed
from oarlock.kube.discovery import Resource
from oarlock.kube.errors import ApiError, Expired, Forbidden, NotFound, Unreachable, is_refusal
from oarlock.kube.watch import EventType, WatchEvent, metadata_version, watch
from oarlock.objects import is_newer
from oarlock.util.backoff import Backoff
from oarlock.util.time_slices import TimeSlice

T = TypeVar("T")

WATCH_SECONDS = 60
"""Renewing a watch this often is cheap, and bounds how long a silent connection goes unnoticed."""
_NOT_SERVED_SECONDS = 5.0
_SILENCE_SECONDS = 10
"""A watch that ends sooner may have been cut before it could deliver anything."""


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

    def replace(self, items: list[T], version: str) -> Awaitable[None] | None:
        """Take a complete list. A kind that is not served is an empty one, with no version.

        It may be async, to take a long one in without holding the event loop.
        """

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
        essential: bool = False,
        set_aside: Callable[[T, str], None] = lambda item, cause: None,
        unchanged: Callable[[msgspec.Raw, Resource], T | None] = lambda raw, resource: None,
    ) -> None:
        """essential: the process is of no use without it, so a lasting refusal fails liveness.
        set_aside: marks an item that is only the outline of an object that cannot be decoded.
        unchanged: gives the sink's own item for a listed object that it has as it is.
        """
        self.kube = kube
        self.kind = kind
        self.namespace = namespace
        self.metadata_only = metadata_only
        self._sink = sink
        self._params = params or {}
        self._watch_seconds = watch_seconds
        self._backoff = Backoff(0.2, 5)
        self._resumable = False
        self._essential = essential
        self._set_aside = set_aside
        self._unchanged = unchanged
        self._health = Health(f"the watch on {kind}")
        self._objects = 0
        self._silent = False
        """The last watch delivered nothing."""

        self.resource: Resource | None = None
        self.state = State.LISTING
        self.problem = ""
        self.synced = False
        """The sink holds a complete list, and we may still follow it."""
        self.version = ""
        self.last_contact: datetime | None = None

    async def run(self) -> None:
        try:
            while True:
                try:
                    if not self._resumable or (self._silent and await self._cluster_went_back()):
                        await self._list()
                    await self._watch()
                except Exception as error:
                    await asyncio.sleep(await self._recover(error))
        finally:
            self._health.forget()

    async def cluster_version(self) -> str:
        """The resourceVersion that a consistent list would have now."""
        async with aclosing(self._pages(metadata_only=True, limit="1")) as pages:
            return (await anext(pages)).metadata.version

    def parse(self, raw: msgspec.Raw, resource: Resource) -> T | None:
        """As the sink does. Of an object that cannot be decoded, the sink gets the outline."""
        try:
            decoding.decode(raw)
        except decoding.Unreadable as error:
            outline = typed(decoding.outline(raw), resource)
            item = self._sink.parse(msgspec.Raw(msgspec.json.encode(outline)), resource)
            if item is not None:
                log.warning("object set aside", object=str(Key.of(outline)), error=describe(error))
                self._set_aside(item, describe(error))
            return item
        return self._sink.parse(raw, resource)

    def _pages(
        self, resource: Resource | None = None, *, metadata_only: bool, **params: str
    ) -> AsyncGenerator[Page, None]:
        """Always with the watch's selectors, which RBAC may demand."""
        resource = resource or self.resource
        assert resource
        query = {**self._params, **params}
        return self.kube.pages(resource, self.namespace, query, metadata_only=metadata_only)

    async def _cluster_went_back(self) -> bool:
        """As after a restore from a backup. A watch from the future would be silent for good."""
        return is_newer(self.version, await self.cluster_version())

    async def _list(self) -> None:
        # Always a consistent read: a cached one could move the sink back in time.
        self._resumable = False
        self.kube.discovery.forget(self.kind)
        resource = await self.kube.discovery.resolve(self.kind)
        items: list[T] = []
        count = 0
        async for page in self._pages(resource, metadata_only=self.metadata_only):
            self.last_contact = times.now()
            time_slice = TimeSlice()
            for raw in page.items or ():
                count += 1
                item = self._unchanged(raw, resource) or self.parse(raw, resource)
                if item is not None:
                    items.append(item)
                if time_slice.is_over():
                    await time_slice.give_way()
            version = page.metadata.version
        await self._replace(items, version)
        self.resource, self._objects = resource, count
        self._resumable, self._silent = True, False
        self._enter(State.WATCHING, synced=True)

    async def _replace(self, items: list[T], version: str) -> None:
        if pending := self._sink.replace(items, version):
            await pending
        self.version = version  # only now, since it says what the sink holds

    async def _watch(self) -> None:
        assert self.resource
        # Events get no bookmarks. In a quiet cluster their version would age until it is refused.
        checkpoint = (
            await self._version_if_unchanged() if self._silent and self.kind == EVENT else ""
        )
        loop = asyncio.get_running_loop()
        started, self._silent = loop.time(), True
        events = watch(
            self.kube,
            self.resource,
            self.namespace,
            self._params,
            after=self.version,
            seconds=max(1, round(self._watch_seconds * random.uniform(0.75, 1))),
            metadata_only=self.metadata_only,
        )
        steady = loop.call_later(STEADY_SECONDS, self._note_steady)
        try:
            async with aclosing(events):
                async for batch in events:
                    self._take(batch, self.resource)
        finally:
            steady.cancel()
        lasted = loop.time() - started
        if self._silent and lasted >= _SILENCE_SECONDS and is_newer(checkpoint, self.version):
            self.version = checkpoint
            self._sink.update("BOOKMARK", None, checkpoint)
        if lasted < 1:  # a server that closes at once must not make us spin
            await asyncio.sleep(self._backoff.next())
        else:
            self._note_steady()

    def _take(self, batch: list[WatchEvent], resource: Resource) -> None:
        self.last_contact = times.now()
        self._enter(State.WATCHING, synced=True)
        for type_, version, raw in batch:
            item = None if type_ == "BOOKMARK" else self.parse(raw, resource)
            self.version, self._silent = version, False
            self._objects += (type_ == "ADDED") - (type_ == "DELETED")
            self._sink.update(type_, item, version)
            self._backoff.reset()

    async def _version_if_unchanged(self) -> str:
        """The version of a list that holds exactly what the sink does; empty if it differs."""
        count = 0
        async with aclosing(self._pages(metadata_only=True)) as pages:
            async for page in pages:
                count += len(page.items or ())
                if any(is_newer(metadata_version(raw), self.version) for raw in page.items or ()):
                    return ""
        return page.metadata.version if count == self._objects else ""

    def _note_steady(self) -> None:
        if self.state is State.WATCHING:
            self._backoff.reset()
            self._health.worked()

    async def _recover(self, error: Exception) -> float:
        """Name the state that an error leaves us in. Returns the seconds to wait."""
        problem = describe(error)
        if not isinstance(error, NotServed | Expired):
            self._health.failed(error, stuck=self._essential and is_refusal(error))
        match error:
            case NotServed():
                self._health.forget()
                was_served = self.state is not State.NOT_SERVED
                # First, or a sink that is half emptied would pass for a complete one.
                self._enter(State.NOT_SERVED, problem, synced=False)
                if was_served:
                    self.resource = None
                    await self._replace([], "")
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
