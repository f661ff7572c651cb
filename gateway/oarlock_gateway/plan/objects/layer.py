"""Objects of one kind that take the place of those beneath them."""

import heapq
from collections.abc import Iterable

from oarlock.keys import Key, Kind
from oarlock.queries import Query
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.cache.store import Store


class Layer:
    def __init__(self, kind: Kind) -> None:
        self._store = Store(kind)
        self._covered: set[tuple[str, str]] = set()
        """By namespace and name. Those that the store lacks do not exist."""

    def covers(self, namespace: str, name: str) -> bool:
        return (namespace, name) in self._covered

    def put(self, key: Key, entry: Entry | None) -> None:
        self._covered.add((key.namespace, key.name))
        if entry:
            self._store.put(entry, "")
        else:
            self._store.remove(key.namespace, key.name, "")

    def over(self, beneath: Iterable[Entry], query: Query) -> list[Entry]:
        """The query's answer, given the one beneath. Both are sorted by namespace and name."""
        showing = (entry for entry in beneath if _place(entry) not in self._covered)
        return list(heapq.merge(showing, self._store.find(query), key=_place))


def _place(entry: Entry) -> tuple[str, str]:
    return entry.namespace, entry.name
