"""Who read what of one kind, indexed so that an event costs only the queries it may affect."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from oarlock.fields import Path
from oarlock.queries import Query
from oarlock_gateway.cache.change import Change, ObjectVersion
from oarlock_gateway.cache.indexing import indexable_fields

D = TypeVar("D", bound=Hashable)

_NAME: Path = ("metadata", "name")
_ANYTHING: Path = ()

_Bucket = tuple[str, Path, str]
"""A namespace, a field and a value that every match of the queries inside must have."""


@dataclass(slots=True, eq=False)
class _Tracked(Generic[D]):
    query: Query
    buckets: list[_Bucket]
    dependents: set[D] = field(default_factory=set)


class Dependencies(Generic[D]):
    """The queries on one kind, each with its dependents: those to wake if its answer changes."""

    def __init__(self) -> None:
        self._tracked: dict[Query, _Tracked[D]] = {}
        self._buckets: dict[_Bucket, set[_Tracked[D]]] = {}
        self._paths: Counter[Path] = Counter()
        """How many queries are filed under each field. An event looks up only these fields."""

    def __len__(self) -> int:
        return len(self._tracked)

    def add(self, query: Query, dependent: D) -> None:
        tracked = self._tracked.get(query)
        if not tracked:
            tracked = self._tracked[query] = _Tracked(query, self._emptiest_buckets(query))
            for bucket in tracked.buckets:
                self._buckets.setdefault(bucket, set()).add(tracked)
                self._paths[bucket[1]] += 1
        tracked.dependents.add(dependent)

    def remove(self, query: Query, dependent: D) -> None:
        tracked = self._tracked[query]
        tracked.dependents.discard(dependent)
        if tracked.dependents:
            return
        del self._tracked[query]
        for bucket in tracked.buckets:
            self._buckets[bucket].discard(tracked)
            if not self._buckets[bucket]:
                del self._buckets[bucket]
            self._paths[bucket[1]] -= 1
            if not self._paths[bucket[1]]:
                del self._paths[bucket[1]]

    def affected_by(self, change: Change) -> set[D]:
        return _dependents_of(
            t for t in self._candidates(change.versions) if change.affects(t.query)
        )

    def matching(self, version: ObjectVersion) -> set[D]:
        """Those with a query that this object matches."""
        return _dependents_of(t for t in self._candidates([version]) if version.matches(t.query))

    def naming(self, namespace: str, name: str) -> set[D]:
        """Those who asked for this object by name, whether or not it exists."""
        return _dependents_of(self._buckets.get((namespace, _NAME, name), ()))

    def everyone(self) -> set[D]:
        return _dependents_of(self._tracked.values())

    def _emptiest_buckets(self, query: Query) -> list[_Bucket]:
        """Where to file a query, so that the fewest others are looked at along with it."""
        if query.name:
            return [(query.namespace, _NAME, query.name)]
        choices = [
            [(query.namespace, path, v) for v in values] for path, values in indexable_fields(query)
        ]
        return min(
            choices,
            key=lambda buckets: sum(len(self._buckets.get(bucket, ())) for bucket in buckets),
            default=[(query.namespace, _ANYTHING, "")],
        )

    def _candidates(self, versions: Iterable[ObjectVersion]) -> set[_Tracked[D]]:
        found: set[_Tracked[D]] = set()
        for version in versions:
            for path in self._paths:
                if path == _NAME:
                    value: str | None = version.entry.name
                elif path == _ANYTHING:
                    value = ""
                else:
                    value = version.string_at(path)
                if value is not None:
                    found.update(self._buckets.get((version.entry.namespace, path, value), ()))
                    found.update(self._buckets.get(("", path, value), ()))
        return found


def _dependents_of(tracked: Iterable[_Tracked[D]]) -> set[D]:
    return {dependent for each in tracked for dependent in each.dependents}
