"""Asking the API server for subjects that no cache holds. It starts no watch."""

import asyncio
import re
from collections.abc import Collection
from contextlib import aclosing, suppress

import msgspec

from oarlock import Forbidden
from oarlock.errors import NotServed, describe
from oarlock.host.logs import log
from oarlock.keys import Kind, Object
from oarlock.kube import Kube
from oarlock_observer.decide.subjects import SubjectKey

_AT_ONCE = 8
_REQUEST_SECONDS = 2.0
_BATCH_SECONDS = 5.0
"""After this the rest of a batch is stored without subjects, rather than hold up the feed."""
_SKIP_SECONDS = 30.0
"""How long a kind that was forbidden, unknown or slow is not asked for in that namespace."""


class LiveSubjects:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._skipped_until: dict[tuple[Kind, str], float] = {}
        self._reported: set[Kind] = set()

    async def read(self, keys: Collection[SubjectKey]) -> dict[SubjectKey, list[Object]]:
        """The metadata of what has each one's name. A key that could not be read is left out."""
        now = asyncio.get_running_loop().time()
        self._skipped_until = {at: end for at, end in self._skipped_until.items() if end > now}
        found: dict[SubjectKey, list[Object]] = {}

        async def read_one(key: SubjectKey) -> None:
            async with self._slots:
                if (objects := await self._try(key)) is not None:
                    found[key] = objects

        with suppress(TimeoutError):
            async with asyncio.timeout(_BATCH_SECONDS):
                await asyncio.gather(*map(read_one, keys))
        return found

    async def _try(self, key: SubjectKey) -> list[Object] | None:
        if (key.kind, key.namespace) in self._skipped_until:
            return None
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                return await self._list(key)
        except Exception as error:  # whatever an aggregated API answers, the feed must go on
            until = asyncio.get_running_loop().time() + _SKIP_SECONDS
            self._skipped_until[key.kind, key.namespace] = until
            self._report(key.kind, error)
            return None

    async def _list(self, key: SubjectKey) -> list[Object] | None:
        """A list of one name, since `list` is the right that every subject's kind needs."""
        resource = await self._kube.discovery.resolve(key.kind)
        if resource.namespaced != bool(key.namespace):
            return None
        name = re.sub(r"[\\,=]", r"\\\g<0>", key.name)
        selector = {"fieldSelector": f"metadata.name={name}"}
        pages = self._kube.pages(resource, key.namespace, selector, metadata_only=True)
        async with aclosing(pages):
            items = (await anext(pages)).items or []
        return [msgspec.json.decode(item, type=dict) for item in items]

    def _report(self, kind: Kind, error: Exception) -> None:
        """A missing right is told once. An Event can name any kind, so an unknown one never is."""
        if isinstance(error, NotServed) or kind in self._reported:
            return
        if isinstance(error, Forbidden):
            self._reported.add(kind)
        log.warning("subjects not looked up", kind=str(kind), error=describe(error))
