"""The gateway's view of what is paused. It dispatches those keys as dry runs."""

from collections.abc import Callable

from oarlock import pause
from oarlock.cluster.pauses import PauseConfigMap
from oarlock.fields import dig
from oarlock.keys import NAMESPACE, Key, Object
from oarlock.kube import Kube
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.entries import Change, Entry
from oarlock_gateway.cache.shared_watch import Needs

Changed = Callable[[str, str], None]
"""Takes the controller and the namespace whose pause changed; empty means any."""


class Pauses:
    def __init__(self, kube: Kube, system_namespace: str, cache: Cache, changed: Changed) -> None:
        self.switches = PauseConfigMap(kube, system_namespace, self._on_switches)
        self._changed = changed
        self._paused_controllers: Object = {}
        self._namespaces = cache.watch(NAMESPACE, Needs())
        self._namespaces.listeners.append(self._on_namespace)

    @property
    def known(self) -> bool:
        """While this is false, services must look for themselves."""
        return self.switches.reflector.synced and self._namespaces.synced

    async def settle(self, seconds: float) -> None:
        await self._namespaces.settle(seconds)

    def of_controller(self, controller: str) -> str:
        return pause.pause_reason(controller, self.switches.config_map, None)

    def of_key(self, controller: str, key: Key, own: Entry | None) -> str:
        namespace = self._namespaces.store.get("", key.namespace)
        marked = [e.decode() if e and e.paused is not None else None for e in (namespace, own)]
        return pause.pause_reason(controller, self.switches.config_map, *marked)

    def _on_switches(self) -> None:
        before = self._paused_controllers
        after = self._paused_controllers = dig(self.switches.config_map, "data", default={})
        for controller in before | after:
            if before.get(controller) != after.get(controller):
                self._changed(controller, "")

    def _on_namespace(self, change: Change) -> None:
        before, after = (side.entry.paused if side else None for side in (change.old, change.new))
        if before != after:
            self._changed("", change.key.name)
