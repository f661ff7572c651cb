"""From a query to the watch that can answer it, and to the objects that match."""

from oarlock.keys import Key, Kind
from oarlock.kube import Unreadable
from oarlock.queries import Query
from oarlock.v1.gateway_pb2 import ANSWER_STATE_UNREADABLE
from oarlock_gateway.cache.cache import Cache, CacheReadError, require_synced
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.cache.shared_watch import SharedWatch, WatchOptions

_METADATA_FIELDS = ("metadata", "kind", "apiVersion")
"""All that a metadata-only watch has of an object."""


def watch_for(cache: Cache, query: Query, declared: WatchOptions | None) -> SharedWatch:
    """It is started or widened if need be. `declared` is what the asking controller said."""
    options = WatchOptions(needs_whole_objects(query, declared))
    return cache.watch(query.kind, options, query.namespace)


def find(watch: SharedWatch, query: Query) -> list[Entry]:
    """Raises CacheReadError unless these are all that match, and each can be decoded."""
    require_synced(watch)
    entries = watch.store.find(query)
    return readable(watch.kind, entries) if watch.store.unreadable else entries


def readable(kind: Kind, entries: list[Entry]) -> list[Entry]:
    """Raises CacheReadError if one of them cannot be decoded."""
    for entry in entries:
        if entry.unreadable:
            error = Unreadable.of(Key(entry.namespace, kind, entry.name), entry.unreadable)
            raise CacheReadError(ANSWER_STATE_UNREADABLE, str(error))
    return entries


def needs_whole_objects(query: Query, declared: WatchOptions | None) -> bool:
    """A query that names no fields gets what its controller declared, or else everything."""
    if not query.fields and (not declared or declared.whole_objects):
        return True
    named = [*query.fields, query.where[0]] if query.where else query.fields
    return any(path[0] not in _METADATA_FIELDS for path in named)
