"""Putting objects into the API server, and seeing what becomes of them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

import msgspec

from oarlock.keys import Kind, Object
from oarlock.kube import Kube, Resource
from oarlock.kube.reflector import Reflector
from oarlock.kube.watch import EventType

T = TypeVar("T")

CONCURRENCY = 16
"""Requests in flight: a service's default, given to every contender."""


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
    queue = iter(items)

    async def drain() -> None:
        for item in queue:
            await work(item)

    await asyncio.gather(*(drain() for _ in range(CONCURRENCY)))


async def create_all(kube: Kube, objects: Iterable[Object]) -> dict[str, str]:
    """Returns the UIDs, by name."""
    uids = {}

    async def create(obj: Object) -> None:
        uids[obj["metadata"]["name"]] = (await kube.create(obj))["metadata"]["uid"]

    await for_each(objects, create)
    return uids


class Witness:
    """A reflector's sink that notes when each object first passes a test."""

    def __init__(self, test: Callable[[Object], object]) -> None:
        self.passed: dict[str, float] = {}
        """By name, as `time.perf_counter()` would say."""
        self._test = test
        self._wanted = 0
        self._enough = asyncio.Event()
        self.listed = asyncio.Event()

    async def sees(self, count: int) -> None:
        if len(self.passed) < count:
            self._wanted = count
            self._enough.clear()
            await self._enough.wait()

    def parse(self, raw: msgspec.Raw, resource: Resource) -> str | None:
        obj = msgspec.json.decode(raw)
        return obj["metadata"]["name"] if self._test(obj) else None

    def replace(self, items: list[str], version: str) -> None:
        for name in items:
            self.update("ADDED", name, version)
        self.listed.set()

    def update(self, type_: EventType, item: str | None, version: str) -> None:
        if item:
            self.passed.setdefault(item, time.perf_counter())
            if len(self.passed) >= self._wanted:
                self._enough.set()

    def state_changed(self) -> None:
        pass


@contextlib.asynccontextmanager
async def witness(
    kube: Kube,
    kind: Kind,
    namespace: str,
    test: Callable[[Object], object],
    *,
    labels: str = "",
    metadata_only: bool = False,
) -> AsyncIterator[Witness]:
    """A watch of its own, so that no contender is taken at its word."""
    sink, params = Witness(test), {"labelSelector": labels}
    reflector = Reflector(
        kube, kind, sink, namespace=namespace, params=params, metadata_only=metadata_only
    )
    task = asyncio.create_task(reflector.run())
    try:
        await sink.listed.wait()
        yield sink
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
