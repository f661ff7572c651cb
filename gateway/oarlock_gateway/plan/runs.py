"""One planned run of a key, and the answers to its reads."""

import functools
from dataclasses import dataclass, field

from oarlock import limits
from oarlock.errors import OarlockError, describe
from oarlock.keys import SECRET, Key
from oarlock.queries import Query
from oarlock.rpc.access import Caller
from oarlock.v1.controller_pb2 import Dispatch, ReconcileResponse
from oarlock.v1.gateway_pb2 import (
    ANSWER_STATE_FORBIDDEN,
    ANSWER_STATE_NOT_SYNCED,
    ANSWER_STATE_REFUSED,
)
from oarlock_gateway.cache import reads
from oarlock_gateway.cache.cache import CacheReadError
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.dispatch.calls.open_runs import OpenRun, OpenRuns
from oarlock_gateway.dispatch.keys.roots import own_query
from oarlock_gateway.plan.objects.overlay import Overlay
from oarlock_gateway.plan.participant import Participant
from oarlock_gateway.plan.rights import Rights


@dataclass
class Run:
    response: ReconcileResponse = field(default_factory=ReconcileResponse)
    read: set[Query] = field(default_factory=set)
    denied: list[Query] = field(default_factory=list)
    """What the plan's caller may not read. The response is then worthless."""


class Runner:
    """The inputs may be forged to steer a controller, so it is given nothing to give away.

    Each query must be one that the plan's caller could have made of the API server itself.
    """

    def __init__(self, overlay: Overlay, rights: Rights, open_runs: OpenRuns) -> None:
        self._overlay = overlay
        self._rights = rights
        self._open_runs = open_runs

    async def run(self, participant: Participant, key: Key) -> Run | None:
        """For a key that the caller may see. None if the controller cannot run it."""
        run = Run()
        find = functools.partial(self._find, participant, key, run)
        with self._open_runs.open(OpenRun({}, run.read.add, find_in_plan=find)) as run_id:
            dispatch = Dispatch(run_id=run_id, plan=True)
            await self._add_own_object(participant, key, run, dispatch)
            response = await participant.reconcile(key, dispatch)
        if not response:
            return None
        run.response = response
        return run

    async def _add_own_object(
        self, participant: Participant, key: Key, run: Run, dispatch: Dispatch
    ) -> None:
        own = [each for each in participant.roots.get(key.kind, ()) if not each.root.key]
        dispatch.pause_checked = key in self._overlay or (
            key.kind in self._overlay.snapshot.cached_kinds
        )
        if not (own and dispatch.pause_checked):
            return
        try:
            entry = await self._overlay.get(key, whole=_reads_whole(participant, Query(key.kind)))
        except CacheReadError:
            return  # the service asks for it, and is told why not
        if query := own_query(own, key, entry):
            run.read.add(query)
        if not entry:
            dispatch.object = "null"
        elif not entry.unreadable and len(entry.json) <= limits.BATCH_BYTES:
            dispatch.object = entry.json.decode()

    async def _find(
        self, participant: Participant, key: Key, run: Run, query: Query, service: Caller
    ) -> list[Entry]:
        """Raises only CacheReadError, since real runs' queries may share the call."""
        try:
            await self._check(key, run, query, service)
            run.read.add(query)
            # A live read, which gets the whole object, looks the same here as any other.
            whole = bool(query.name and not query.fields) or _reads_whole(participant, query)
            return reads.readable(query.kind, await self._overlay.find(query, whole=whole))
        except CacheReadError:
            raise
        except OarlockError as error:
            raise CacheReadError(ANSWER_STATE_NOT_SYNCED, describe(error)) from None

    async def _check(self, key: Key, run: Run, query: Query, service: Caller) -> None:
        if query.kind == SECRET:
            raise CacheReadError(ANSWER_STATE_REFUSED, "a plan never reads Secrets")
        if query not in run.read and len(run.read) >= limits.DEPENDENCIES_PER_KEY:
            message = f"a planned run may make at most {limits.DEPENDENCIES_PER_KEY} queries"
            raise CacheReadError(ANSWER_STATE_REFUSED, message)
        # A root for plans alone may be of a kind that the service never really reads.
        is_own_input = Key(query.namespace, query.kind, query.name) == key and key in self._overlay
        verb, may = ("get", service.may_get) if query.name else ("list", service.may_read)
        if not (is_own_input or await may(query.kind, query.namespace)):
            message = f"{service.name} may not {verb} {query.kind}"
            raise CacheReadError(ANSWER_STATE_FORBIDDEN, message)
        if not await self._rights.may_ask(query):
            run.denied.append(query)
            message = f"the plan's caller may not {verb} {query.kind}"
            raise CacheReadError(ANSWER_STATE_REFUSED, message)


def _reads_whole(participant: Participant, query: Query) -> bool:
    assert participant.description
    return reads.needs_whole_objects(query, participant.description.watch_options.get(query.kind))
