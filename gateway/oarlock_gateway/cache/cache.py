"""Every shared watch, started on first use."""

import asyncio
from collections.abc import Iterator

from oarlock.errors import OarlockError
from oarlock.host.tasks import Tasks
from oarlock.keys import SECRET, Kind
from oarlock.kube import Kube
from oarlock.kube.reflector import State
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.cache.shared_watch import SharedWatch, WatchOptions
from oarlock_gateway.settings import GatewaySettings

LOAD_SECONDS = 5.0
"""How long a read waits for a new watch's first list."""

_IDLE_SECONDS = 300.0


class CacheReadError(OarlockError):
    """The cache cannot say which objects there are."""

    def __init__(self, state: pb.AnswerState.ValueType, message: str) -> None:
        super().__init__(message)
        self.state = state


class Cache:
    def __init__(self, kube: Kube, settings: GatewaySettings, tasks: Tasks) -> None:
        self._kube = kube
        self._settings = settings
        self._tasks = tasks
        self._watches: dict[Kind, SharedWatch] = {}

    def __iter__(self) -> Iterator[SharedWatch]:
        return iter(self._watches.values())

    def reported(self) -> list[SharedWatch]:
        """Those that count for the gateway's health, by kind."""
        watches = (watch for watch in self if not watch.is_forbidden_extra)
        return sorted(watches, key=lambda watch: watch.kind)

    def existing(self, kind: Kind) -> SharedWatch | None:
        return self._watches.get(kind)

    def watch(self, kind: Kind, options: WatchOptions, namespace: str = "") -> SharedWatch:
        """The kind's watch, wide enough for these options. Raises CacheReadError."""
        if kind == SECRET:
            raise CacheReadError(pb.ANSWER_STATE_FORBIDDEN, "the gateway never caches Secrets")
        if not self._settings.covers(namespace):
            raise CacheReadError(
                pb.ANSWER_STATE_FORBIDDEN,
                f"the namespace {namespace} is outside the gateway's setting `namespaces`",
            )
        watch = self._watches.get(kind)
        if watch:
            watch.require(options)
        else:
            watch = SharedWatch(kind, options, self._kube, self._settings, self._tasks)
            self._watches[kind] = watch
        return watch

    async def retire_idle_watches(self) -> None:
        """Stop the watches that nobody uses, as after a controller's removal or a single Read."""
        while True:
            await asyncio.sleep(_IDLE_SECONDS / 5)
            for watch in list(self):
                if not watch.in_use and watch.seconds_since_use > _IDLE_SECONDS:
                    self._watches.pop(watch.kind).stop()


def require_synced(watch: SharedWatch) -> None:
    """Raises CacheReadError, with the reason, unless the store holds a complete list."""
    if watch.synced:
        return
    state, problem = watch.reflector.state, watch.reflector.problem
    if state is State.NOT_SERVED:
        raise CacheReadError(pb.ANSWER_STATE_NOT_SERVED, problem)
    if state is State.FORBIDDEN:
        raise CacheReadError(
            pb.ANSWER_STATE_FORBIDDEN, f"the gateway may not watch {watch.kind}: {problem}"
        )
    raise CacheReadError(
        pb.ANSWER_STATE_NOT_SYNCED,
        f"the gateway has not loaded {watch.kind} yet: {problem or 'it is listing'}",
    )
