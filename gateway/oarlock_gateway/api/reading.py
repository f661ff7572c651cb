"""Answering Read."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence

from oarlock import limits
from oarlock.errors import InvalidInput, describe
from oarlock.keys import Key
from oarlock.kube import Unreadable
from oarlock.queries import Query
from oarlock.rpc.access import Caller
from oarlock.v1 import gateway_pb2 as pb
from oarlock_gateway.api.batching import Turn, batches
from oarlock_gateway.cache.cache import SETTLE_SECONDS, Cache, Unanswered, require_synced
from oarlock_gateway.cache.entries import Entry
from oarlock_gateway.cache.shared_watch import Needs, SharedWatch
from oarlock_gateway.dispatch.calls.open_runs import OpenRun, Runs

_IDENTITY = ("metadata", "kind", "apiVersion")


async def read(
    cache: Cache, runs: Runs, caller: Caller, messages: Sequence[pb.Query]
) -> AsyncIterator[pb.ReadResponse]:
    """A query that must wait for its watch holds up no other."""
    if len(messages) > limits.QUERIES_PER_READ:
        raise InvalidInput(
            f"{len(messages)} queries are over the limit of {limits.QUERIES_PER_READ} in one Read"
        )
    refusals: list[pb.Answer] = []
    questions: dict[SharedWatch, list[_Question]] = {}
    turn = Turn()
    for index, message in enumerate(messages):
        if turn.is_over():
            await asyncio.sleep(0)
            turn = Turn()
        try:
            question = _Question(index, message, runs)
            watch = await question.watch(cache, caller)
            questions.setdefault(watch, []).append(question)
        except (Unanswered, InvalidInput) as error:
            refusals.append(_refusal(index, error))

    loading = [watch for watch in questions if not watch.synced]
    at_once = (a for w in questions if w not in loading for q in questions[w] for a in q.answer(w))
    for response in _responses(itertools.chain(refusals, at_once)):
        yield response
    for settled in asyncio.as_completed([_settled(watch) for watch in loading]):
        watch = await settled
        for response in _responses(a for q in questions[watch] for a in q.answer(watch)):
            yield response


class _Question:
    def __init__(self, index: int, message: pb.Query, runs: Runs) -> None:
        self._index = index
        self._query = Query.from_proto(message)
        self._run_id = message.run_id
        self._runs = runs

    async def watch(self, cache: Cache, caller: Caller) -> SharedWatch:
        query, run = self._query, self._run()
        verb, may = ("get", caller.may_get) if query.name else ("list", caller.may_read)
        if not await may(query.kind, query.namespace):
            message = f"{caller.name} may not {verb} {query.kind}"
            raise Unanswered(pb.ANSWER_STATE_FORBIDDEN, message)
        declared = run.needs.get(query.kind) if run else None
        named = [*query.fields, query.where[0]] if query.where else query.fields
        whole = any(path[0] not in _IDENTITY for path in named)
        whole |= not query.fields and (not declared or declared.whole)
        return cache.watch(query.kind, Needs(whole), query.namespace)

    def answer(self, watch: SharedWatch) -> Iterator[pb.Answer]:
        # Tracking and looking happen in one step, so no change can fall between them.
        try:
            if run := self._run():
                run.track(self._query)
            require_synced(watch)
            entries = watch.store.find(self._query)
            _require_readable(watch, entries)
        except Unanswered as error:
            yield _refusal(self._index, error)
            return
        objects: list[str] = []
        size = 0
        for entry in entries:
            if size >= limits.BATCH_BYTES:
                yield pb.Answer(
                    index=self._index, state=pb.ANSWER_STATE_OK, objects=objects, more=True
                )
                objects, size = [], 0
            objects.append(entry.text(self._query.fields).decode())
            size += len(objects[-1])
        yield pb.Answer(index=self._index, state=pb.ANSWER_STATE_OK, objects=objects)

    def _run(self) -> OpenRun | None:
        run = self._runs.get(self._run_id)
        if self._run_id and not run:
            raise Unanswered(pb.ANSWER_STATE_UNKNOWN_RUN, "this gateway has no such run in hand")
        return run


def _require_readable(watch: SharedWatch, entries: Iterable[Entry]) -> None:
    for entry in entries if watch.store.unreadable else ():
        if entry.unreadable:
            error = Unreadable.of(Key(entry.namespace, watch.kind, entry.name), entry.unreadable)
            raise Unanswered(pb.ANSWER_STATE_UNREADABLE, str(error))


async def _settled(watch: SharedWatch) -> SharedWatch:
    await watch.settle(SETTLE_SECONDS)
    return watch


def _refusal(index: int, error: Unanswered | InvalidInput) -> pb.Answer:
    state = error.state if isinstance(error, Unanswered) else pb.ANSWER_STATE_REFUSED
    return pb.Answer(index=index, state=state, message=describe(error))


def _responses(answers: Iterable[pb.Answer]) -> Iterator[pb.ReadResponse]:
    return (pb.ReadResponse(answers=batch) for batch in batches(answers))
