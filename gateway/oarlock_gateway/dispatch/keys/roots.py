"""The keys that follow from a controller's roots."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from oarlock import pause
from oarlock.fields import path, paths, value_at
from oarlock.keys import Key, Kind
from oarlock.queries import Query
from oarlock.roots import Root, pointing_root
from oarlock.selectors import Selector
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.change import Change, ObjectVersion
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.cache.shared_watch import SharedWatch


class OwnObject(NamedTuple):
    """What the roots' watches can tell of the object that a key names."""

    known: bool
    entry: Entry | None = None
    """If `known`, None means that it does not exist."""
    query: Query | None = None
    """To be tracked, where a root does not select the object and so would miss its changes."""


class RootFilter:
    """Which objects and changes matter to one root."""

    def __init__(self, root: Root) -> None:
        self.root = root
        self.selector = Selector.parse(root.selector)
        self.fields = (*paths(root.fields), pause.ANNOTATION_PATH) if root.fields else ()

    @property
    def selects_everything(self) -> bool:
        return not (self.selector.requirements or self.root.having)

    def selects(self, version: ObjectVersion) -> bool:
        return self.selector.matches(version.entry.labels) and (
            not self.root.having or value_at(version.object, path(self.root.having)) is not None
        )

    def key_of(self, version: ObjectVersion | None) -> Key | None:
        if not (version and self.selects(version)):
            return None
        if self.root.key:
            return self.root.key_of(version.object)
        return Key(version.entry.namespace, self.root.kind, version.entry.name)

    def keys_woken_by(self, change: Change) -> set[Key]:
        old, new = self.key_of(change.old), self.key_of(change.new)
        if old == new and not (new and change.touches(self.fields)):
            return set()
        return {key for key in (old, new) if key}


class _WatchedRoot(RootFilter):
    """One root, and the watch that feeds it."""

    def __init__(self, root: Root, watch: SharedWatch) -> None:
        super().__init__(root)
        self.watch = watch


def own_query(own: Sequence[RootFilter], key: Key, entry: Entry | None) -> Query | None:
    """What must be tracked of a key's object, where a root of its kind would miss its changes."""
    if entry:
        version = ObjectVersion(entry)
        roots_notice_changes = all(each.selects(version) for each in own)
    else:
        roots_notice_changes = all(each.selects_everything for each in own)
    if roots_notice_changes:
        return None
    every_field = any(not each.fields for each in own)
    fields = () if every_field else tuple(field for each in own for field in each.fields)
    return Query(key.kind, key.namespace, key.name, fields=fields)


class RootKeys:
    """The set of those keys. It wakes a key when one of its root objects changes."""

    def __init__(self, cache: Cache, wake: Callable[[Key, Change], None]) -> None:
        self._cache = cache
        self._wake = wake
        self._roots: Sequence[Root] = ()
        self._watched: dict[Kind, list[_WatchedRoot]] = {}
        self._object_counts: Counter[Key] = Counter()
        """How many root objects stand for each key."""

    def __contains__(self, key: Key) -> bool:
        return key in self._object_counts

    def __iter__(self) -> Iterator[Key]:
        return iter(self._object_counts)

    def __len__(self) -> int:
        return len(self._object_counts)

    def follow(self, roots: Sequence[Root]) -> None:
        """Take these roots in place of the last. Their watches must exist."""
        for same_kind in self._watched.values():
            same_kind[0].watch.listeners.remove(self._on_change)
        self._roots, self._watched, self._object_counts = roots, {}, Counter()
        for root in roots:
            watch = self._cache.existing(root.kind)
            assert watch
            watched = _WatchedRoot(root, watch)
            self._watched.setdefault(root.kind, []).append(watched)
            keys = (watched.key_of(ObjectVersion(entry)) for entry in watch.store)
            self._object_counts.update(key for key in keys if key)
        for same_kind in self._watched.values():
            same_kind[0].watch.listeners.append(self._on_change)

    def min_interval(self, key: Key) -> float:
        """Set by the roots of the key's own kind or, if there are none, by those that point."""
        roots = [watched.root for watched in self._own_roots(key.kind)]
        roots = roots or [root for root in self._roots if root.key]
        return max((root.min_interval.total_seconds() for root in roots), default=0)

    def expand(self, key: Key) -> Key:
        """The key that this one stands for, as an HPA's does for its current target."""
        if root := pointing_root(self._roots, key.kind):
            entry = self._watched[key.kind][0].watch.store.get(key.namespace, key.name)
            return (entry and root.key_of(entry.decode())) or key
        return key

    def keys_from(self, kind: Kind, entry: Entry) -> set[Key]:
        """The keys that this object stands for."""
        keys = (watched.key_of(ObjectVersion(entry)) for watched in self._watched.get(kind, ()))
        return {key for key in keys if key}

    async def wait_for_first_list(self, key: Key) -> None:
        """A long list wakes keys before it ends. Until then the service would have to read live."""
        for watched in self._own_roots(key.kind):
            if not watched.watch.synced:
                await watched.watch.wait_for_list_in_progress()

    def own_object(self, key: Key) -> OwnObject:
        own = self._own_roots(key.kind)
        if not (own and own[0].watch.synced):
            return OwnObject(known=False)
        entry = own[0].watch.store.get(key.namespace, key.name)
        return OwnObject(True, entry, own_query(own, key, entry))

    def _own_roots(self, kind: Kind) -> list[_WatchedRoot]:
        """The roots whose objects are keys themselves, and point at no other."""
        return [watched for watched in self._watched.get(kind, ()) if not watched.root.key]

    def _on_change(self, change: Change) -> None:
        for watched in self._watched[change.key.kind]:
            old, new = watched.key_of(change.old), watched.key_of(change.new)
            if old == new:
                if new and change.touches(watched.fields):
                    self._wake(new, change)
                continue
            if new:
                self._object_counts[new] += 1
                self._wake(new, change)
            if old:
                self._object_counts[old] -= 1
                if not self._object_counts[old]:
                    del self._object_counts[old]
                self._wake(old, change)
