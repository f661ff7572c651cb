"""Answering Read."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence

from oarlock import limits
from oarlock.errors import InvalidInput, describe
from oarlock.queries import Query
from oarlock.rpc.access import Caller
from oarlock.util.time_slices import TimeSlice
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.api.batching import batches
from oarlock_gateway.cache import reads
from oarlock_gateway.cache.cache import LOAD_SECONDS, Cache, CacheReadError
from oarlock_gateway.cache.entry import Entry
from oarlock_gateway.cache.shared_watch import SharedWatch
from oarlock_gateway.dispatch.calls.open_runs import OpenRun, OpenRuns


async def read(
    cache: Cache, runs: OpenRuns, caller: Caller, messages: Sequence[pb.Query]
) -> AsyncIterator[pb.ReadResponse]:
    """A query that must wait for its watch holds up no other."""
    if len(messages) > limits.QUERIES_PER_READ:
        raise InvalidInput(
            f"{len(messages)} queries are over the limit of {limits.QUERIES_PER_READ} in one Read"
        )
    refusals: list[pb.Answer] = []
    by_watch: dict[SharedWatch, list[_PendingQuery]] = {}
    planned: list[_PendingQuery] = []
    time_slice = TimeSlice()
    for index, message in enumerate(messages):
        if time_slice.is_over():
            await time_slice.give_way()
        try:
            query = _PendingQuery(index, message, runs)
            if query.is_planned:
                planned.append(query)
            else:
                by_watch.setdefault(await query.find_watch(cache, caller), []).append(query)
        except (CacheReadError, InvalidInput) as error:
            refusals.append(_refusal(index, error))

    loading = [watch for watch in by_watch if not watch.synced]
    at_once = (
        answer
        for watch, queries in by_watch.items()
        if watch not in loading
        for answer in _answers(queries, watch)
    )
    for response in _responses(itertools.chain(refusals, at_once)):
        yield response
    later = [_once_loaded(by_watch[watch], watch) for watch in loading]
    later += [query.answer_for_plan(caller) for query in planned]
    for answers in asyncio.as_completed(later):
        for response in _responses(await answers):
            yield response


class _PendingQuery:
    def __init__(self, index: int, message: pb.Query, runs: OpenRuns) -> None:
        self._index = index
        self._query = Query.from_proto(message)
        self._run_id = message.run_id
        self._runs = runs

    @property
    def is_planned(self) -> bool:
        run = self._runs.get(self._run_id)
        return bool(run and run.find_in_plan)

    async def answer_for_plan(self, caller: Caller) -> Iterator[pb.Answer]:
        try:
            run = self._open_run()
            assert run
            assert run.find_in_plan
            return self._parts(await run.find_in_plan(self._query, caller))
        except CacheReadError as error:
            return iter([_refusal(self._index, error)])

    async def find_watch(self, cache: Cache, caller: Caller) -> SharedWatch:
        """The watch that can answer, if the caller may ask. It is started or widened if need be."""
        query, run = self._query, self._open_run()
        verb, may = ("get", caller.may_get) if query.name else ("list", caller.may_read)
        if not await may(query.kind, query.namespace):
            message = f"{caller.name} may not {verb} {query.kind}"
            raise CacheReadError(pb.ANSWER_STATE_FORBIDDEN, message)
        declared = run.watch_options.get(query.kind) if run else None
        watch = reads.watch_for(cache, query, declared)
        if run and run.grants:
            served = watch.synced
            everywhere = await caller.may("inspect", "", "") and await may(query.kind, "")
            run.grants.add(query, everywhere=everywhere, served=served)
        return watch

    def answer(self, watch: SharedWatch) -> Iterator[pb.Answer]:
        # Tracking and looking happen in one step, so no change can fall between them.
        try:
            if run := self._open_run():
                run.track(self._query)
            entries = reads.find(watch, self._query)
        except CacheReadError as error:
            yield _refusal(self._index, error)
        else:
            yield from self._parts(entries)

    def _parts(self, entries: Iterable[Entry]) -> Iterator[pb.Answer]:
        objects: list[str] = []
        size = 0
        for entry in entries:
            if size >= limits.BATCH_BYTES:
                yield pb.Answer(
                    index=self._index, state=pb.ANSWER_STATE_OK, objects=objects, more=True
                )
                objects, size = [], 0
            objects.append(entry.json_of(self._query.fields).decode())
            size += len(objects[-1])
        yield pb.Answer(index=self._index, state=pb.ANSWER_STATE_OK, objects=objects)

    def _open_run(self) -> OpenRun | None:
        run = self._runs.get(self._run_id)
        if self._run_id and not run:
            raise CacheReadError(
                pb.ANSWER_STATE_UNKNOWN_RUN, "this gateway has no such run in hand"
            )
        return run


def _answers(queries: Iterable[_PendingQuery], watch: SharedWatch) -> Iterator[pb.Answer]:
    for query in queries:
        yield from query.answer(watch)


async def _once_loaded(queries: Iterable[_PendingQuery], watch: SharedWatch) -> Iterator[pb.Answer]:
    await watch.wait_until_loaded(LOAD_SECONDS)
    return _answers(queries, watch)


def _refusal(index: int, error: CacheReadError | InvalidInput) -> pb.Answer:
    state = error.state if isinstance(error, CacheReadError) else pb.ANSWER_STATE_REFUSED
    return pb.Answer(index=index, state=state, message=describe(error))


def _responses(answers: Iterable[pb.Answer]) -> Iterator[pb.ReadResponse]:
    return (pb.ReadResponse(answers=batch) for batch in batches(answers))
