"""One kind kept in a service's memory, for admission."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing
from typing import Generic, TypeVar

import msgspec

from oarlock.cluster.gateway_client import GatewayClient, GatewayUnavailable
from oarlock.errors import NotServed, OarlockError, describe
from oarlock.host.liveness import Health
from oarlock.host.logs import log
from oarlock.keys import Key, Kind, Object
from oarlock.kube import Forbidden, Kube
from oarlock.kube.errors import is_refusal
from oarlock.settings import Settings
from oarlock.v1 import gateway_pb2 as pb

T = TypeVar("T")

_POLL_SECONDS = 3.0
_PATIENCE_SECONDS = 3.0
"""How long to wait for a gateway's first list before asking the API server."""


class Mirror(Generic[T]):
    """Follows a gateway's feed. With no gateway it lists the kind itself every few seconds, and
    with no API server either it keeps its last view. Make one with `Service.mirror`.
    """

    def __init__(
        self,
        kind: Kind,
        parse: Callable[[Object], T],
        kube: Kube,
        gateways: GatewayClient,
        settings: Settings,
        metadata_only: bool,
        optional: bool = False,
    ) -> None:
        self.kind = kind
        self.loaded = False
        """It has held a complete list. A kind that is not served counts as an empty one."""
        self.problem = "it is loading"
        """Why the view may be stale."""
        self.forbidden = False
        """It is optional, and empty because the service may not list the kind."""
        self._optional = optional
        self._following = False
        self._parse = parse
        self._kube = kube
        self._gateways = gateways
        self._settings = settings
        self._metadata_only = metadata_only
        self._health = Health(f"the mirror of {kind}")
        self._items: dict[str, dict[str, T]] = {}

    def get(self, namespace: str, name: str) -> T | None:
        """One object, or None."""
        return self.in_namespace(namespace).get(name)

    def in_namespace(self, namespace: str) -> Mapping[str, T]:
        """By name. Cluster-scoped objects are in the namespace ""."""
        return self._items.get(namespace, {})

    def namespaces(self) -> Iterable[str]:
        """Those that hold any object."""
        return self._items.keys()

    async def is_current(self) -> bool:
        """Whether it gets changes as they happen. If not, it may be seconds behind.

        It may wait a tenth of a second to hear from the gateway.
        """
        return self._following and await self._gateways.feed_is_alive(self.kind)

    async def run(self) -> None:
        """Follow the kind until cancelled. `service.mirror` starts this."""
        while True:
            try:
                try:
                    await self._follow()
                finally:
                    self._following = False
            except (GatewayUnavailable, TimeoutError):
                await self._poll()
            await asyncio.sleep(_POLL_SECONDS)

    async def _follow(self) -> None:
        feed = self._gateways.watch(self.kind, metadata_only=self._metadata_only)
        listed: list[Object] = []
        has_list = False
        async with aclosing(feed), asyncio.timeout(_PATIENCE_SECONDS) as first_answer:
            async for response in feed:
                first_answer.reschedule(None)
                for change in response.changes:
                    match change.type:
                        case pb.CHANGE_TYPE_LIST_BEGIN:
                            listed, has_list = [], False
                        case pb.CHANGE_TYPE_LISTED:
                            listed.append(msgspec.json.decode(change.object))
                        case pb.CHANGE_TYPE_LIST_END:
                            self._replace(listed)
                            listed, has_list = [], True
                        case pb.CHANGE_TYPE_ADDED | pb.CHANGE_TYPE_MODIFIED:
                            self._put(msgspec.json.decode(change.object))
                        case pb.CHANGE_TYPE_DELETED:
                            self._remove(Key.of(msgspec.json.decode(change.object)))
                self._following = has_list and not response.stale
                if response.stale:
                    self._failed(OarlockError(response.stale))
                elif self.loaded:
                    self._worked()

    async def _poll(self) -> None:
        try:
            resource = await self._kube.discovery.resolve(self.kind)
            scopes = self._settings.namespaces if resource.namespaced else ()
            lists = [await self._kube.list_leniently(self.kind, scope) for scope in scopes or [""]]
            self._replace(item.object for items in lists for item in items)
        except NotServed:
            self._replace(())
        except OarlockError as error:
            if self._optional and isinstance(error, Forbidden):
                self._items, self.loaded, self.forbidden = {}, True, True
            self._failed(error)

    def _failed(self, error: OarlockError) -> None:
        self.problem = describe(error)
        self._health.failed(error, stuck=is_refusal(error) and not self.forbidden)

    def _worked(self) -> None:
        self.problem = ""
        self._health.worked()

    def _replace(self, objects: Iterable[Object]) -> None:
        self._items = {}
        for obj in objects:
            self._put(obj)
        self.loaded, self.forbidden = True, False
        self._worked()

    def _put(self, obj: Object) -> None:
        key = Key.of(obj)
        try:
            item = self._parse(obj)
        except Exception as error:
            log.warning("object left out of a mirror", object=str(key), error=describe(error))
            self._remove(key)
        else:
            self._items.setdefault(key.namespace, {})[key.name] = item

    def _remove(self, key: Key) -> None:
        names = self._items.get(key.namespace, {})
        names.pop(key.name, None)
        if not names:
            self._items.pop(key.namespace, None)
