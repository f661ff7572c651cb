"""What the replica at the other end of a stream may read.

The gateway dialled the stream, so it bears no token of the replica's. A `Read` call does. When one
passes its checks for a run of the stream, the like of it may be answered there for a short while.
"""

import asyncio

from oarlock.keys import Kind
from oarlock.queries import Query
from oarlock.util.recent import Recent

GRANT_SECONDS = 10.0
_REMEMBERED = 4096


class ReadGrants:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ends: Recent[tuple[Kind, str, bool, bool], float] = Recent(_REMEMBERED)

    def add(self, query: Query, *, everywhere: bool, served: bool) -> None:
        """`served` is part of the grant, since anyone may read a kind that is not served."""
        namespace = "" if everywhere else query.namespace
        end = self._loop.time() + GRANT_SECONDS
        self._ends[query.kind, namespace, bool(query.name), served] = end

    def allow(self, query: Query, *, served: bool) -> bool:
        now, by_name = self._loop.time(), bool(query.name)
        return (
            self._ends.get((query.kind, "", by_name, served), 0) > now
            or self._ends.get((query.kind, query.namespace, by_name, served), 0) > now
        )
