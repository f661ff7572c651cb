"""The keys that follow from a controller's roots."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from oarlock import pause
from oarlock.fields import path, paths, value_at
from oarlock.keys import Key, Kind
from oarlock.queries import Query
from oarlock.roots import Root, pointing_root
from oarlock.selectors import Selector
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.entries import Change, Entry, Side
from oarlock_gateway.cache.shared_watch import SharedWatch
from oarlock_gateway.causes import Cause


class _Followed:
    """One root, and the watch that feeds it."""

    def __init__(self, root: Root, watch: SharedWatch) -> None:
        self.root = root
        self.watch = watch
        self.selector = Selector.parse(root.selector)
        self.fields = (*paths(root.fields), pause.ANNOTATION_PATH) if root.fields else ()

    def selects(self, side: Side | None) -> bool:
        """Given None: whether it would select any object that came to exist."""
        if not side:
            return not (self.selector.requirements or self.root.having)
        return self.selector.matches(side.entry.labels) and (
            not self.root.having or value_at(side.object, path(self.root.having)) is not None
        )

    def key_of(self, side: Side | None) -> Key | None:
        if not (side and self.selects(side)):
            return None
        if self.root.key:
            return self.root.key_of(side.object)
        return Key(side.entry.namespace, self.root.kind, side.entry.name)


class KeySet:
    def __init__(self, cache: Cache, wake: Callable[[Key, Cause], None]) -> None:
        self._cache = cache
        self._wake = wake
        self._roots: Sequence[Root] = ()
        self._followed: dict[Kind, list[_Followed]] = {}
        self._sources: Counter[Key] = Counter()
        """How many root objects stand for each key."""

    def __contains__(self, key: Key) -> bool:
        return key in self._sources

    def __iter__(self) -> Iterator[Key]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def follow(self, roots: Sequence[Root]) -> None:
        """Take these roots in place of the last. Their watches must exist."""
        for followed in self._followed.values():
            followed[0].watch.listeners.remove(self._on_change)
        self._roots, self._followed, self._sources = roots, {}, Counter()
        for root in roots:
            watch = self._cache.existing(root.kind)
            assert watch
            one = _Followed(root, watch)
            self._followed.setdefault(root.kind, []).append(one)
            self._sources.update(filter(None, map(one.key_of, map(Side, watch.store))))
        for followed in self._followed.values():
            followed[0].watch.listeners.append(self._on_change)

    def min_interval(self, key: Key) -> float:
        """Set by the roots of the key's own kind or, if there are none, by those that point."""
        roots = [one.root for one in self._own_roots(key.kind)]
        roots = roots or [root for root in self._roots if root.key]
        return max((root.min_interval.total_seconds() for root in roots), default=0)

    def expand(self, key: Key) -> Key:
        """The key that this one stands for, as an HPA's does for its current target."""
        if root := pointing_root(self._roots, key.kind):
            entry = self._followed[key.kind][0].watch.store.get(key.namespace, key.name)
            return (entry and root.key_of(entry.decode())) or key
        return key

    def keys_from(self, kind: Kind, entry: Entry) -> set[Key]:
        return {key for one in self._followed.get(kind, ()) if (key := one.key_of(Side(entry)))}

    def own_object(self, key: Key) -> tuple[bool, Entry | None, Query | None]:
        """Whether a root's watch can tell what the key's object is; the object; and, where no root
        would notice its changes, the query that does.
        """
        own = self._own_roots(key.kind)
        if not (own and own[0].watch.synced):
            return False, None, None
        entry = own[0].watch.store.get(key.namespace, key.name)
        side = Side(entry) if entry else None
        if all(one.selects(side) for one in own):
            return True, entry, None
        every_field = any(not one.fields for one in own)
        fields = () if every_field else tuple(field for one in own for field in one.fields)
        return True, entry, Query(key.kind, key.namespace, key.name, fields=fields)

    def _own_roots(self, kind: Kind) -> list[_Followed]:
        return [one for one in self._followed.get(kind, ()) if not one.root.key]

    def _on_change(self, change: Change) -> None:
        for one in self._followed[change.key.kind]:
            old, new = one.key_of(change.old), one.key_of(change.new)
            if old == new:
                if new and change.touches(one.fields):
                    self._wake(new, change.cause)
                continue
            if new:
                self._sources[new] += 1
                self._wake(new, change.cause)
            if old:
                self._sources[old] -= 1
                if not self._sources[old]:
                    del self._sources[old]
                self._wake(old, change.cause)
