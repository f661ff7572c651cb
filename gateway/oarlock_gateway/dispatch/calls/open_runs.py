"""Reconciles in flight, by the ids that their reads carry."""

import secrets
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from oarlock.keys import Kind
from oarlock.queries import Query
from oarlock.rpc.access import Caller
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.cache.shared_watch import WatchOptions
from oarlock_gateway.dispatch.streams.grants import ReadGrants


@dataclass(frozen=True, slots=True)
class OpenRun:
    watch_options: Mapping[Kind, WatchOptions]
    """What its controller declared."""
    track: Callable[[Query], None]
    """Makes a query a dependency of its key. A preview's does nothing."""
    grants: ReadGrants | None = None
    """Those of the stream that carries it."""
    find_in_plan: Callable[[Query, Caller], Awaitable[list[Entry]]] | None = None
    """For a plan's run: answers the service's queries in place of the watches."""


class OpenRuns:
    def __init__(self) -> None:
        self._prefix = secrets.token_hex(4)
        self._open: dict[str, OpenRun] = {}

    def get(self, run_id: str) -> OpenRun | None:
        return self._open.get(run_id)

    @contextmanager
    def open(self, run: OpenRun) -> Iterator[str]:
        # Unguessable, so that no other caller can attach dependencies to a run.
        run_id = f"{self._prefix}.{secrets.token_hex(8)}"
        self._open[run_id] = run
        try:
            yield run_id
        finally:
            del self._open[run_id]
