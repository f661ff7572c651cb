"""What the gateway remembers about each key between its runs."""

from collections.abc import Collection, ItemsView, Iterator, Sequence
from dataclasses import dataclass, field

from oarlock.attention import Attention
from oarlock.keys import Key
from oarlock.queries import Query
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.dependencies import Dependencies
from oarlock_gateway.cache.shared_watch import Dependent, Waker
from oarlock_gateway.dispatch.keys.breaker import Breaker


@dataclass(slots=True)
class KeyState:
    dependencies: set[Query] = field(default_factory=set)
    likely_queries: tuple[Query, ...] | None = None
    """Whose answers to send ahead. None until it has run on a stream."""
    last_start: float | None = None
    """On the event loop's clock."""
    failures: int = 0
    """In a row."""
    error: str = ""
    paused: str = ""
    breaker: Breaker | None = None
    attention: Sequence[Attention] | None = None
    """What its reconciles say a person should look at. None until one has ended."""

    @property
    def throttled(self) -> str:
        """Why the key counts as a hot loop."""
        return self.breaker.reason if self.breaker else ""


class KeyStates:
    """Keeps each key's dependencies in step with the indexes of the watches."""

    def __init__(self, cache: Cache, owner: Waker) -> None:
        self._cache = cache
        self.owner = owner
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

    def add_dependency(self, key: Key, query: Query) -> None:
        dependencies = self.get_or_create(key).dependencies
        if query not in dependencies:
            dependencies.add(query)
            self.index_of(query).add(query, Dependent(self.owner, key))

    def keep_only(self, key: Key, read: Collection[Query]) -> None:
        """Drop the key's other dependencies."""
        dependencies = self.get_or_create(key).dependencies
        for query in dependencies.difference(read):
            dependencies.remove(query)
            self.index_of(query).remove(query, Dependent(self.owner, key))

    def forget(self, key: Key) -> None:
        self.keep_only(key, ())
        del self._states[key]

    def clear(self) -> None:
        for key in list(self._states):
            self.forget(key)

    def index_of(self, query: Query) -> Dependencies[Dependent]:
        watch = self._cache.existing(query.kind)
        assert watch, "a watch with dependencies is never retired"
        return watch.dependencies
