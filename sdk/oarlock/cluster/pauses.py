"""Reading what pauses a whole controller or namespace."""

import asyncio
from collections.abc import Callable

from oarlock.keys import CONFIG_MAP, NAMESPACE, Key, Object
from oarlock.kube import Kube
from oarlock.kube.reflector import Reflector, View
from oarlock.pause import CONFIG_MAP_NAME


async def read_scopes(
    kube: Kube, system_namespace: str, namespace: str
) -> tuple[Object | None, Object | None]:
    """The pause ConfigMap and the Namespace, live."""
    config_map = Key(system_namespace, CONFIG_MAP, CONFIG_MAP_NAME)
    if not namespace:
        return await kube.get(config_map), None
    return await asyncio.gather(kube.get(config_map), kube.get(Key("", NAMESPACE, namespace)))


class PauseConfigMap:
    """The pause ConfigMap in memory. Its watch is narrowed to that one name."""

    def __init__(
        self,
        kube: Kube,
        system_namespace: str,
        changed: Callable[[], None] = lambda: None,
        *,
        essential: bool = False,
    ) -> None:
        self._view = View(changed)
        self.reflector = Reflector(
            kube,
            CONFIG_MAP,
            self._view,
            namespace=system_namespace,
            params={"fieldSelector": f"metadata.name={CONFIG_MAP_NAME}"},
            essential=essential,
        )

    @property
    def config_map(self) -> Object | None:
        return self._view.objects.get(CONFIG_MAP_NAME)
