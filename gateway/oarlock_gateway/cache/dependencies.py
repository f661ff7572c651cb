"""Who read what of one kind, indexed so that an event costs only the queries it may affect."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from oarlock.fields import Path
from oarlock.queries import Query
from oarlock_gateway.cache.entries import Change, Side, anchors

Reader = TypeVar("Reader", bound=Hashable)

_NAME: Path = ("metadata", "name")
_ANYTHING: Path = ()

_Bucket = tuple[str, Path, str]
"""A namespace, a field and a value that every match of the queries inside must have."""


@dataclass(slots=True, eq=False)
class _Tracked(Generic[Reader]):
    query: Query
    buckets: list[_Bucket]
    readers: set[Reader] = field(default_factory=set)


class Dependencies(Generic[Reader]):
    def __init__(self) -> None:
        self._tracked: dict[Query, _Tracked[Reader]] = {}
        self._buckets: dict[_Bucket, set[_Tracked[Reader]]] = {}
        self._paths: Counter[Path] = Counter()

    def __len__(self) -> int:
        return len(self._tracked)

    def add(self, query: Query, reader: Reader) -> None:
        tracked = self._tracked.get(query)
        if not tracked:
            tracked = self._tracked[query] = _Tracked(query, self._emptiest_buckets(query))
            for bucket in tracked.buckets:
                self._buckets.setdefault(bucket, set()).add(tracked)
                self._paths[bucket[1]] += 1
        tracked.readers.add(reader)

    def remove(self, query: Query, reader: Reader) -> None:
        tracked = self._tracked[query]
        tracked.readers.discard(reader)
        if tracked.readers:
            return
        del self._tracked[query]
        for bucket in tracked.buckets:
            self._buckets[bucket].discard(tracked)
            if not self._buckets[bucket]:
                del self._buckets[bucket]
            self._paths[bucket[1]] -= 1
            if not self._paths[bucket[1]]:
                del self._paths[bucket[1]]

    def affected_by(self, change: Change) -> set[Reader]:
        return _readers(t for t in self._candidates(change.sides) if change.affects(t.query))

    def readers_of(self, side: Side) -> set[Reader]:
        return _readers(t for t in self._candidates([side]) if side.matches(t.query))

    def waiting_for(self, namespace: str, name: str) -> set[Reader]:
        """Those who asked for this object by name, whether or not it exists."""
        return _readers(self._buckets.get((namespace, _NAME, name), ()))

    def all_readers(self) -> set[Reader]:
        return _readers(self._tracked.values())

    def _emptiest_buckets(self, query: Query) -> list[_Bucket]:
        if query.name:
            return [(query.namespace, _NAME, query.name)]
        choices = [[(query.namespace, path, v) for v in values] for path, values in anchors(query)]
        return min(
            choices,
            key=lambda buckets: sum(len(self._buckets.get(bucket, ())) for bucket in buckets),
            default=[(query.namespace, _ANYTHING, "")],
        )

    def _candidates(self, sides: Iterable[Side]) -> set[_Tracked[Reader]]:
        found: set[_Tracked[Reader]] = set()
        for side in sides:
            for path in self._paths:
                if path == _NAME:
                    value: str | None = side.entry.name
                else:
                    value = side.string_at(path) if path else ""
                if value is not None:
                    found.update(self._buckets.get((side.entry.namespace, path, value), ()))
                    found.update(self._buckets.get(("", path, value), ()))
        return found


def _readers(tracked: Iterable[_Tracked[Reader]]) -> set[Reader]:
    return {reader for each in tracked for reader in each.readers}
