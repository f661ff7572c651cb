"""What one run of a key has read, and what it was sent and may yet use."""

from oarlock import limits
from oarlock.keys import Key
from oarlock.queries import Query
from oarlock.v1.gateway_pb2 import ANSWER_STATE_REFUSED
from oarlock_gateway.cache.cache import CacheReadError
from oarlock_gateway.cache.change import Change
from oarlock_gateway.cache.shared_watch import Dependent
from oarlock_gateway.causes import Cause
from oarlock_gateway.dispatch.keys.echoes import HELD_CHANGES
from oarlock_gateway.dispatch.keys.states import KeyStates


class RunDependencies:
    def __init__(self, states: KeyStates, key: Key) -> None:
        self.read: set[Query] = set()
        self.states = states
        self.key = key

    def track(self, query: Query) -> None:
        """Add a dependency at once, so that no change can slip in before the run has ended."""
        if query not in self.read and len(self.read) >= limits.DEPENDENCIES_PER_KEY:
            raise CacheReadError(
                ANSWER_STATE_REFUSED,
                f"a key may depend on at most {limits.DEPENDENCIES_PER_KEY} queries: "
                "read by selector, or live",
            )
        self.add(query)

    def add(self, query: Query) -> None:
        """Like `track`, for an answer that the run has had already and so cannot be refused."""
        self.read.add(query)
        self.states.add_dependency(self.key, query)

    def tentative(self, query: Query) -> "TentativeDependency":
        return TentativeDependency(self, query)


class TentativeDependency:
    """On an answer that was sent ahead. It notes changes, and passes them on if it is confirmed."""

    def __init__(self, run: RunDependencies, query: Query) -> None:
        self.query = query
        self._run = run
        self._changes: list[Change] = []
        self._other_cause: Cause | None = None
        self._index = None
        # What the key's last run read still wakes it, so there is then nothing to note.
        if query not in run.states.get_or_create(run.key).dependencies:
            self._index = run.states.index_of(query)
            self._index.add(query, Dependent(self, run.key))

    def wake(self, key: Key, cause: Cause) -> None:
        self._other_cause = self._other_cause or cause

    def wake_for(self, key: Key, change: Change) -> None:
        if len(self._changes) < HELD_CHANGES:
            self._changes.append(change)
        else:
            self.wake(key, change.cause)

    def confirm(self) -> None:
        run = self._run
        run.add(self.query)
        for change in self._changes:
            run.states.owner.wake_for(run.key, change)
        if self._other_cause:
            run.states.owner.wake(run.key, self._other_cause)

    def close(self) -> None:
        if self._index is not None:
            self._index.remove(self.query, Dependent(self, self._run.key))
