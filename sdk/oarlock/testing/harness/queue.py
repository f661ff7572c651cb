"""When each key runs, by the gateway's rules: roots, what was read, timers and retries."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from oarlock import pause
from oarlock.controller import Controller
from oarlock.fields import Path, path, paths, value_at
from oarlock.keys import CONFIG_MAP, NAMESPACE, Key, Kind, Object
from oarlock.objects import labels
from oarlock.offline.store import Change, Store
from oarlock.queries import Query
from oarlock.roots import Root, pointing_root
from oarlock.selectors import Selector
from oarlock.testing.harness.results import Run
from oarlock.util.backoff import doubled

_RETRIES_AT_ONCE = 5
"""A gateway makes these within 0.2 s, so a test need not move the clock for them."""
_FIRST_RETRY_SECONDS = 0.005
_LONGEST_RETRY_SECONDS = 1000.0


class KeyQueue:
    def __init__(self, store: Store, controller: Controller[Any], only: Key | None) -> None:
        """With `only`, that is the one key, and any change wakes it."""
        self.due: dict[Key, datetime] = {}
        self.last_runs: dict[Key, Run] = {}
        self.woken = asyncio.Event()
        self._store = store
        self._only = only
        self._controller = controller
        self._roots: Sequence[Root] = ()
        self._kinds: set[Kind] = set(store.kinds)
        self._dependencies: dict[Key, set[Query]] = {}
        self._failures: dict[Key, int] = {}
        self._held: dict[Key, list[Change]] = {}
        self._add_all()

    def for_plan(self, overlay: Store) -> "KeyQueue":
        """An empty queue over a plan's objects. It knows what each key has read so far."""
        queue = KeyQueue(overlay, self._controller, self._only)
        queue._roots = [*self._roots, *self._controller.plan_roots]
        queue._dependencies = {key: set(read) for key, read in self._dependencies.items()}
        queue.due.clear()
        return queue

    def add(self, key: Key, after: timedelta = timedelta()) -> None:
        if self._only in (None, key) and self._controller.settings.covers(key.namespace):
            at = self._controller.service.clock() + after
            self.due[key] = min(at, self.due.get(key, at))
            self.woken.set()

    def follow_declarations(self) -> None:
        """Queue every key if the roots are new, and the readers of any kind that is."""
        if list(self._controller.roots) != list(self._roots):
            self._roots = list(self._controller.roots)
            self._add_all()
        new_kinds, self._kinds = self._store.kinds.keys() - self._kinds, set(self._store.kinds)
        for key, queries in self._dependencies.items() if new_kinds else ():
            if any(query.kind in new_kinds for query in queries):
                self.add(key)

    def root_keys(self) -> list[Key]:
        if self._only:
            return [self._only]
        found = (_key_of(r, obj) for r in self._roots for obj in self._store.of_kind(r.kind))
        covers = self._controller.settings.covers
        return [key for key in dict.fromkeys(found) if key and covers(key.namespace)]

    def expand(self, key: Key) -> Key:
        """The key that this one stands for, as an HPA's does for its target."""
        root, obj = pointing_root(self._roots, key.kind), self._store.objects.get(key)
        return (root.key_of(obj) if root and obj else None) or key

    def own_roots(self, key: Key) -> list[Root]:
        return [root for root in self._roots if root.kind == key.kind and not root.key]

    def begin(self, key: Key) -> None:
        self.due.pop(key, None)
        self._held[key] = []

    def abandon(self, key: Key) -> None:
        """Its run has ended with no result."""
        del self._held[key]
        self.add(key)

    def depend(self, key: Key, query: Query) -> None:
        self._dependencies.setdefault(key, set()).add(query)

    def finish(self, run: Run, echoes: Iterable[Change]) -> None:
        """`echoes` are the changes that its own writes made."""
        key = run.key
        self.last_runs[key] = run
        if run.outcome != "retry":  # which may have stopped short of its reads
            self._dependencies[key] = {read.query for read in run.reads if not read.live}
        if own := self.own_roots(key):
            every_field = any(not root.fields for root in own)
            fields = () if every_field else tuple(f for root in own for f in _fields(root))
            self.depend(key, Query(key.kind, key.namespace, key.name, fields=fields))
        ignored = list(echoes) if run.converged else []
        if any(change not in ignored for change in self._held.pop(key)):
            self.add(key)

        failures = 0 if run.outcome == "done" else self._failures.get(key, 0) + 1
        self._failures[key] = failures
        if run.requeue_after is not None:
            self.add(key, max(run.requeue_after, timedelta()))
        elif run.outcome == "retry" and not self._out_of_retries(key):
            delay = doubled(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS, failures - 1)
            self.add(key, timedelta(seconds=delay if failures > _RETRIES_AT_ONCE else 0))

    def notice(self, change: Change) -> None:
        key, old, new = change
        keys = [self._only]
        for root in self._roots:
            if root.kind == key.kind:
                before, after = _key_of(root, old), _key_of(root, new)
                if before != after or _touches(change, _fields(root)):
                    keys += [before, after]
        for reader, queries in self._dependencies.items():
            if any(_affects(change, query) for query in queries):
                keys.append(reader)
        for woken in filter(None, dict.fromkeys(keys)):
            if self._out_of_retries(woken):
                self._failures[woken] = 0
            if woken in self._held:
                self._held[woken].append(change)
            else:
                self.add(woken)

        system_namespace = self._controller.settings.system_namespace
        if key == (system_namespace, CONFIG_MAP, pause.CONFIG_MAP_NAME):
            self._add_all()
        elif key.kind == NAMESPACE and (
            pause.object_pause_reason(old) != pause.object_pause_reason(new)
        ):
            self._add_all(key.name)

    def _add_all(self, namespace: str = "") -> None:
        for key in (*self.root_keys(), *self.last_runs):
            if namespace in ("", key.namespace):
                self.add(key)

    def _out_of_retries(self, key: Key) -> bool:
        return 0 < self._controller.retry_limit < self._failures.get(key, 0)


def _key_of(root: Root, obj: Object | None) -> Key | None:
    if not (obj and Selector.parse(root.selector).matches(labels(obj))):
        return None
    return None if root.having and value_at(obj, path(root.having)) is None else root.key_of(obj)


def _fields(root: Root) -> tuple[Path, ...]:
    return (*paths(root.fields), pause.ANNOTATION_PATH) if root.fields else ()


def _touches(change: Change, fields: tuple[Path, ...]) -> bool:
    _, old, new = change
    if not (old and new and fields):
        return True
    return any(value_at(old, field) != value_at(new, field) for field in fields)


def _affects(change: Change, query: Query) -> bool:
    if query.kind != change.key.kind:
        return False
    before, after = (bool(obj and query.matches(obj)) for obj in (change.old, change.new))
    return before != after or (after and _touches(change, query.fields))
