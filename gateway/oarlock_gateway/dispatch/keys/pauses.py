"""The gateway's view of what is paused. It dispatches those keys as dry runs."""

from collections.abc import Callable

from oarlock import pause
from oarlock.cluster.pauses import PauseConfigMap
from oarlock.fields import dig
from oarlock.keys import NAMESPACE, Key, Object
from oarlock.kube import Kube
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.change import Change
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.cache.shared_watch import WatchOptions

Changed = Callable[[str, str], None]
"""Takes the controller and the namespace whose pause changed; empty means any."""


class Pauses:
    def __init__(self, kube: Kube, system_namespace: str, cache: Cache, changed: Changed) -> None:
        self._pause_map = PauseConfigMap(kube, system_namespace, self._on_config_map)
        self.reflector = self._pause_map.reflector
        self._changed = changed
        self._paused_controllers: Object = {}
        self._namespaces = cache.watch(NAMESPACE, WatchOptions())
        self._namespaces.listeners.append(self._on_namespace)

    @property
    def known(self) -> bool:
        """While this is false, services must look for themselves."""
        return self.reflector.synced and self._namespaces.synced

    @property
    def config_map(self) -> Object | None:
        return self._pause_map.config_map

    async def wait_until_loaded(self, seconds: float) -> None:
        await self._namespaces.wait_until_loaded(seconds)

    def of_controller(self, controller: str) -> str:
        return pause.pause_reason(controller, self._pause_map.config_map, None)

    def of_key(self, controller: str, key: Key, own: Entry | None) -> str:
        namespace = self._namespaces.store.get("", key.namespace)
        return pause.pause_reason(
            controller, self._pause_map.config_map, if_paused(namespace), if_paused(own)
        )

    def _on_config_map(self) -> None:
        before = self._paused_controllers
        after = self._paused_controllers = dig(self._pause_map.config_map, "data", default={})
        for controller in before | after:
            if before.get(controller) != after.get(controller):
                self._changed(controller, "")

    def _on_namespace(self, change: Change) -> None:
        before = change.old.entry.paused if change.old else None
        after = change.new.entry.paused if change.new else None
        if before != after:
            self._changed("", change.key.name)


def if_paused(entry: Entry | None) -> Object | None:
    """Decodes only an object that has the annotation, since this runs for every dispatch."""
    return entry.decode() if entry and entry.paused is not None else None
