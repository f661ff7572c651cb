"""Lists autoscalers from the API server, for when a cache that is behind would do harm."""

import contextlib

from oarlock import NotServed, Object
from oarlock.keys import HPA
from oarlock.kube import Kube, NotFound
from oarlock.util.shared_reads import SharedReads
from oarlock_hpa_marker.model.autoscalers import SCALED_OBJECT


class LiveAutoscalers:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._lists: SharedReads[list[Object]] = SharedReads()

    async def in_namespace(self, namespace: str) -> list[Object]:
        """Shared, so that deleting a thousand autoscalers does not make a thousand lists."""
        return await self._lists.get(namespace, lambda: self._list(namespace))

    async def _list(self, namespace: str) -> list[Object]:
        found = await self._kube.list(HPA, namespace)
        with contextlib.suppress(NotServed):
            try:
                found += await self._kube.list(SCALED_OBJECT, namespace)
            except NotFound:  # KEDA may have been removed since discovery last saw it
                if await self._kube.discovery.serves(SCALED_OBJECT):
                    raise
        return found
