"""What a plan's caller may see, and what was kept from it."""

from oarlock.keys import Key, Kind
from oarlock.queries import Query
from oarlock.rpc.access import Caller
from oarlock.v1.controller_pb2 import Remark
from oarlock.v1.plan_pb2 import PlanHidden


class Rights:
    """A plan asks the same few questions for each of its keys, so it remembers the answers."""

    def __init__(self, caller: Caller) -> None:
        self.known_namespaces: set[str] = set()
        """Those that the caller has named, or been shown. Any other's name would be news."""
        self._caller = caller
        self._inspects: dict[str, bool] = {}
        self._lists: dict[tuple[Kind, str], bool] = {}
        self._hidden: set[tuple[str, str, str]] = set()

    @property
    def hidden(self) -> list[PlanHidden]:
        return [PlanHidden(kind=k, namespace=n, controller=c) for k, n, c in sorted(self._hidden)]

    def hide(self, controller: str, kind: Kind, namespace: str) -> None:
        shown = namespace if namespace in self.known_namespaces else ""
        self._hidden.add((str(kind), shown, controller))

    async def _may_inspect(self, namespace: str) -> bool:
        if namespace not in self._inspects:
            self._inspects[namespace] = await self._caller.may("inspect", "", namespace)
        return self._inspects[namespace]

    async def may_list(self, kind: Kind, namespace: str) -> bool:
        if (kind, namespace) not in self._lists:
            self._lists[kind, namespace] = await self._caller.may_read(kind, namespace)
        return self._lists[kind, namespace]

    async def may_get(self, key: Key) -> bool:
        return await self.may_list(key.kind, key.namespace) or await self._caller.may_get_named(key)

    async def may_ask(self, query: Query) -> bool:
        if query.name:
            return await self.may_get(Key(query.namespace, query.kind, query.name))
        return await self.may_list(query.kind, query.namespace)

    async def may_run(self, key: Key, *, name_is_known: bool) -> bool:
        """A name that comes from the gateway's own state is news, which takes the right to list."""
        if not await self._may_inspect(key.namespace):
            return False
        if name_is_known:
            return await self.may_get(key)
        return await self._caller.may_know(key.kind, key.namespace)

    async def may_hear(self, controller: str, remark: Remark) -> bool:
        """Notes what it hides."""
        for text in (remark.object, *remark.reveals):
            try:
                key = Key.parse(text)
            except ValueError:
                return False  # there is no telling who may read it
            if not await self.may_get(key):
                self.hide(controller, key.kind, key.namespace)
                return False
        return True
