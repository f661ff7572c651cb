"""One run's reads on a stream: those that are answered ahead, and those that it asks."""

from collections.abc import Container, Iterable, Mapping

from oarlock import limits
from oarlock.errors import InvalidInput, describe
from oarlock.keys import Kind
from oarlock.queries import Query
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.dispatch_pb2 import ReadAhead
from oarlock_gateway.cache import reads
from oarlock_gateway.cache.cache import Cache, CacheReadError
from oarlock_gateway.cache.shared_watch import WatchOptions
from oarlock_gateway.dispatch.keys.dependencies import RunDependencies, TentativeDependency
from oarlock_gateway.dispatch.streams.grants import ReadGrants


class _TooLarge(Exception):
    pass


class StreamReads:
    """It answers only what is quick and small. The rest, and every refusal, is left to `Read`."""

    def __init__(
        self,
        cache: Cache,
        declared: Mapping[Kind, WatchOptions],
        grants: ReadGrants,
        dependencies: RunDependencies,
    ) -> None:
        self.worth_sending_ahead: list[Query] = []
        """For the next run: this one's queries, but for those with large answers."""
        self._cache = cache
        self._declared = declared
        self._grants = grants
        self._dependencies = dependencies
        self._sent_ahead: list[TentativeDependency] = []

    def send_ahead(self, queries: Iterable[Query]) -> list[ReadAhead]:
        """Call `settle` when the run has ended."""
        messages, room = [], limits.STREAM_ANSWER_BYTES
        for query in queries:
            try:
                answer = self._look_up(query, room)
            except _TooLarge:
                continue
            if answer:
                self._sent_ahead.append(self._dependencies.tentative(query))
                messages.append(ReadAhead(query=query.to_proto(), answer=answer))
                room -= answer.ByteSize()
        return messages

    def settle(self, used: Container[int] | None) -> None:
        """`used` has the positions of the answers that the run took. None means that any may be."""
        for position, tentative in enumerate(self._sent_ahead):
            if used is None or position in used:
                tentative.confirm()
                self._note(tentative.query)
            tentative.close()

    def answer(self, message: pb.Query) -> pb.Answer | None:
        """The answer and the dependency come in one step, so no change can fall between them."""
        try:
            query = Query.from_proto(message)
            if answer := self._look_up(query, limits.STREAM_ANSWER_BYTES):
                self._dependencies.track(query)
        except (InvalidInput, CacheReadError, _TooLarge):
            return None
        self._note(query)
        return answer

    def _note(self, query: Query) -> None:
        noted = self.worth_sending_ahead
        if len(noted) < limits.READS_AHEAD and query not in noted:
            noted.append(query)

    def _look_up(self, query: Query, most_bytes: int) -> pb.Answer | None:
        watch = self._cache.existing(query.kind)
        if not (watch and self._grants.allow(query, served=watch.synced)):
            return None
        try:
            reads.watch_for(self._cache, query, self._declared.get(query.kind))
            entries = reads.find(watch, query)
        except CacheReadError as error:
            if error.state != pb.ANSWER_STATE_NOT_SERVED:
                return None
            return pb.Answer(state=error.state, message=describe(error))
        if sum(len(entry.json) for entry in entries) > most_bytes:
            raise _TooLarge
        objects = [entry.json_of(query.fields) for entry in entries]
        return pb.Answer(state=pb.ANSWER_STATE_OK, objects=objects)  # type: ignore[arg-type]
