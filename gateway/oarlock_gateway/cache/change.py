"""One change to an object, and which queries it matters to."""

from functools import cached_property

from oarlock.fields import Path, dig, value_at
from oarlock.keys import Key, Kind, Object
from oarlock.queries import Query
from oarlock_gateway.cache.entry import LABELS, Entry
from oarlock_gateway.causes import Cause, Source


class ObjectVersion:
    """One version of an object while it is being looked at, decoded at most once."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    @cached_property
    def object(self) -> Object:
        return self.entry.decode()

    def string_at(self, path: Path) -> str | None:
        if path[:-1] == LABELS:
            return self.entry.labels.get(path[-1])
        value = dig(self.object, *path)
        return value if isinstance(value, str) else None

    def matches(self, query: Query) -> bool:
        entry = self.entry
        return (
            query.namespace in ("", entry.namespace)
            and query.name in ("", entry.name)
            and query.selector.matches(entry.labels)
            and (not query.where or self.string_at(query.where[0]) == query.where[1])
        )


class Change:
    """One object, before and after. `old` or `new` is None where the object did not exist."""

    def __init__(
        self, kind: Kind, old: Entry | None, new: Entry | None, resource_version: str = ""
    ) -> None:
        """`resource_version` is the event's; without one, the change was found by a first list."""
        latest = new or old
        assert latest
        self.key = Key(latest.namespace, kind, latest.name)
        self.old = ObjectVersion(old) if old else None
        self.new = ObjectVersion(new) if new else None
        self._resource_version = resource_version
        self._differs: dict[tuple[Path, ...], bool] = {}

    @property
    def versions(self) -> list[ObjectVersion]:
        return [version for version in (self.old, self.new) if version]

    @cached_property
    def cause(self) -> Cause:
        if not self._resource_version:
            return Cause(Source.RESYNC, "initial list", self.key)
        if not self.old:
            verb = "created"
        elif not self.new:
            verb = "deleted"
        else:
            verb = "changed"
        return Cause(Source.EVENT, f"{self.key} was {verb}", self.key, self._resource_version)

    def touches(self, fields: tuple[Path, ...]) -> bool:
        """Whether a reader of these fields would see a difference. No fields means all."""
        old, new = self.old, self.new
        if not (old and new and fields) or old.entry.uid != new.entry.uid:
            return True
        if old.entry.unreadable != new.entry.unreadable:
            return True
        if fields not in self._differs:
            before, after = old.entry.decode_for(fields), new.entry.decode_for(fields)
            self._differs[fields] = any(
                value_at(before, path) != value_at(after, path) for path in fields
            )
        return self._differs[fields]

    def affects(self, query: Query) -> bool:
        """Whether the answer to the query has changed."""
        before = bool(self.old and self.old.matches(query))
        after = bool(self.new and self.new.matches(query))
        return before != after or (after and self.touches(query.fields))
