"""What the gateway remembers about each key between its runs."""

from collections.abc import Collection, ItemsView, Iterator
from dataclasses import dataclass, field

from oarlock import limits
from oarlock.keys import Key
from oarlock.queries import Query
from oarlock.v1.gateway_pb2 import ANSWER_STATE_REFUSED
from oarlock_gateway.cache.cache import Cache, CacheReadError
from oarlock_gateway.cache.shared_watch import Dependent, SharedWatch, Waker
from oarlock_gateway.dispatch.keys.breaker import Breaker


@dataclass(slots=True)
class KeyState:
    dependencies: set[Query] = field(default_factory=set)
    last_start: float | None = None
    """On the event loop's clock."""
    failures: int = 0
    """In a row."""
    error: str = ""
    paused: str = ""
    breaker: Breaker | None = None

    @property
    def throttled(self) -> str:
        """Why the key counts as a hot loop."""
        return self.breaker.reason if self.breaker else ""


class KeyStates:
    """Keeps each key's dependencies in step with the indexes of the watches."""

    def __init__(self, cache: Cache, owner: Waker) -> None:
        self._cache = cache
        self._owner = owner
        self._states: dict[Key, KeyState] = {}

    def __len__(self) -> int:
        return len(self._states)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._states)

    def items(self) -> ItemsView[Key, KeyState]:
        return self._states.items()

    def get(self, key: Key) -> KeyState | None:
        return self._states.get(key)

    def get_or_create(self, key: Key) -> KeyState:
        return self._states.get(key) or self._states.setdefault(key, KeyState())

    def track(self, key: Key, read: set[Query], query: Query) -> None:
        """Add a dependency at once, so that no change can slip in before the run has ended.

        `read` is what this run has read so far.
        """
        if query not in read and len(read) >= limits.DEPENDENCIES_PER_KEY:
            raise CacheReadError(
                ANSWER_STATE_REFUSED,
                f"a key may depend on at most {limits.DEPENDENCIES_PER_KEY} queries: "
                "read by selector, or live",
            )
        read.add(query)
        dependencies = self.get_or_create(key).dependencies
        if query not in dependencies:
            dependencies.add(query)
            self._watch(query).dependencies.add(query, Dependent(self._owner, key))

    def keep_only(self, key: Key, read: Collection[Query]) -> None:
        """Drop the key's other dependencies."""
        dependencies = self.get_or_create(key).dependencies
        for query in dependencies.difference(read):
            dependencies.remove(query)
            self._watch(query).dependencies.remove(query, Dependent(self._owner, key))

    def forget(self, key: Key) -> None:
        self.keep_only(key, ())
        del self._states[key]

    def clear(self) -> None:
        for key in list(self._states):
            self.forget(key)

    def _watch(self, query: Query) -> SharedWatch:
        watch = self._cache.existing(query.kind)
        assert watch, "a watch with dependencies is never retired"
        return watch
