"""The objects of one kind, with indexes that are built when a query first needs them."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from oarlock.fields import Path
from oarlock.keys import Key, Kind
from oarlock.queries import Query
from oarlock_gateway.cache.change import Change, ObjectVersion
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.cache.indexing import absent_labels, indexable_fields

_MAX_INDEXES = 64
"""Each costs a little on every event. Past this, a query scans its namespace."""

_Index = dict[tuple[str, str], set[str]]
"""Names, by namespace and value."""


class _Field(NamedTuple):
    """What an index files objects by."""

    path: Path
    absent: bool = False
    """It holds only the objects that lack the field, under the empty value."""

    def value_of(self, version: ObjectVersion) -> str | None:
        """None for an object that the index leaves out."""
        value = version.string_at(self.path)
        if self.absent:
            return "" if value is None else None
        return value


class Store:
    def __init__(self, kind: Kind) -> None:
        self.unreadable: dict[Key, str] = {}
        """The objects that cannot be decoded, each with the cause."""
        self._kind = kind
        self._entries: dict[str, dict[str, Entry]] = {}
        self._indexes: dict[_Field, _Index] = {}

    def __len__(self) -> int:
        return sum(map(len, self._entries.values()))

    def __iter__(self) -> Iterator[Entry]:
        return (entry for names in self._entries.values() for entry in names.values())

    def get(self, namespace: str, name: str) -> Entry | None:
        return self._entries.get(namespace, {}).get(name)

    def put(self, entry: Entry, version: str) -> Change:
        names = self._entries.setdefault(entry.namespace, {})
        change = Change(self._kind, names.get(entry.name), entry, version)
        names[entry.name] = entry
        return self._reindex(change)

    def remove(self, namespace: str, name: str, version: str) -> Change | None:
        names = self._entries.get(namespace, {})
        old = names.pop(name, None)
        if not names:
            self._entries.pop(namespace, None)
        return self._reindex(Change(self._kind, old, None, version)) if old else None

    def replace(self, entries: Iterable[Entry], version: str) -> Iterator[Change | None]:
        """Become this list, an object at a time, with None for one that has not changed.

        `version` is the list's. It is empty for a first list, whose changes are no events.
        """
        unlisted = {namespace: set(names) for namespace, names in self._entries.items()}
        for entry in entries:
            if names := unlisted.get(entry.namespace):
                names.discard(entry.name)
            if entry == self.get(entry.namespace, entry.name):
                yield None
            else:
                yield self.put(entry, entry.version if version else "")
        # Last, so that nobody sees an object go before its successor has come.
        for namespace, names in unlisted.items():
            for name in names:
                yield self.remove(namespace, name, version)

    def find(self, query: Query, most_indexes: int = _MAX_INDEXES) -> list[Entry]:
        """Sorted by namespace and name. It builds no index once there are `most_indexes`."""
        namespaces = [query.namespace] if query.namespace else sorted(self._entries)
        return [
            entry
            for namespace in namespaces
            for name in sorted(self._candidates(query, namespace, most_indexes))
            if (entry := self.get(namespace, name)) and ObjectVersion(entry).matches(query)
        ]

    def _candidates(self, query: Query, namespace: str, most_indexes: int) -> Collection[str]:
        if query.name:
            return [query.name]
        fewest: Collection[str] = self._entries.get(namespace, {})
        lookups = [(_Field(path), values) for path, values in indexable_fields(query)]
        lookups += [(_Field(path, absent=True), [""]) for path in absent_labels(query)]
        for field, values in lookups:
            if (index := self._index(field, most_indexes)) is not None:
                groups = [index.get((namespace, value), ()) for value in values]
                if sum(map(len, groups)) < len(fewest):
                    fewest = [name for group in groups for name in group]
        return fewest

    def _index(self, field: _Field, most_indexes: int) -> _Index | None:
        if field not in self._indexes and len(self._indexes) < most_indexes:
            index = self._indexes[field] = {}
            for entry in self:
                if (value := field.value_of(ObjectVersion(entry))) is not None:
                    index.setdefault((entry.namespace, value), set()).add(entry.name)
        return self._indexes.get(field)

    def _reindex(self, change: Change) -> Change:
        namespace, _, name = change.key
        if change.new and change.new.entry.unreadable:
            self.unreadable[change.key] = change.new.entry.unreadable
        elif self.unreadable:
            self.unreadable.pop(change.key, None)
        for field, index in self._indexes.items():
            old = field.value_of(change.old) if change.old else None
            new = field.value_of(change.new) if change.new else None
            if old == new:
                continue
            if old is not None:
                index[namespace, old].discard(name)
                if not index[namespace, old]:
                    del index[namespace, old]
            if new is not None:
                index.setdefault((namespace, new), set()).add(name)
        return change
