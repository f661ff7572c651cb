"""The bulk API of Elasticsearch and OpenSearch."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec
from yarl import URL

from oarlock.outbound import url_as_written
from oarlock.times import Clock
from oarlock_observer.routing.sink_config import SearchConfig
from oarlock_observer.sinks.base import SendResult, SinkUnavailable, render_each
from oarlock_observer.sinks.http import HttpSink, Reply
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.sinks.search_documents import Operation, index_at, operation_of
from oarlock_observer.sinks.search_errors import Problem, verdict_for
from oarlock_observer.sinks.secrets import basic_credentials

_INDICES_REMEMBERED = 64

# Left to guess, an index takes a label for a date if its first value looks like one, and then
# refuses every record whose labels do not.
_DATE = {"type": "date"}
_MAPPINGS = {
    "date_detection": False,
    "properties": {
        **dict.fromkeys(("@timestamp", "time", "observedTime"), _DATE),
        "event": {"properties": {"firstSeen": _DATE}},
    },
}


class _Item(msgspec.Struct):
    status: int
    error: Any = None


class _Bulk(msgspec.Struct):
    items: list[dict[str, _Item]]


class _Failure(msgspec.Struct):
    error: Any = None


class SearchSink(HttpSink):
    obeys_proxy_variables = False

    def __init__(self, config: SearchConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._hosts = deque(map(url_as_written, config.hosts or [config.cloud_url]))
        self._known_indices: deque[str] = deque(maxlen=_INDICES_REMEMBERED)
        self._credentials: dict[str, str] = {}
        if config.api_key:
            self._credentials["Authorization"] = f"ApiKey {config.api_key.strip()}"
        elif config.username:
            pair = basic_credentials(config.username, config.password)
            self._credentials["Authorization"] = f"Basic {pair}"

    def preview(self, item: Outgoing) -> str:
        return self._operation(item).text.rstrip()

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        try:
            for batch in self.batches(items, result):
                rendered = render_each(batch, self._operation, result)
                await self._store([operation for _, operation in rendered], result)
        except SinkUnavailable:
            self._hosts.rotate(-1)
            raise

    def _operation(self, item: Outgoing) -> Operation:
        return operation_of(item, self._config)

    async def _store(self, operations: Sequence[Operation], result: SendResult) -> None:
        delayed = {}
        # The exporter leaves each new index to the server's templates and its guesses.
        by_index = {} if self.options.compatible else {one.index: one.item for one in operations}
        for index in sorted(by_index):
            if refusal := await self._create_index(index, by_index[index]):
                delayed[index] = refusal
        # A write would make such an index without our mapping, if there were room by then.
        if ready := [one for one in operations if one.index not in delayed]:
            await self._bulk(ready, result)
        if delayed:
            raise next(iter(delayed.values()))

    async def _create_index(self, index: str, item: Outgoing) -> SinkUnavailable | None:
        """Returns why the index cannot be made yet.

        Most refusals are fine: it exists, it is a data stream, only a write may create it, or the
        server has no more than the bulk API.
        """
        if index in self._known_indices:
            return None
        headers = {"Content-Type": "application/json", **self._credentials}
        body = msgspec.json.encode({"mappings": _MAPPINGS})
        reply = await self.request(self._url(index), body, headers, "PUT", item=item)
        if _problem(reply).delays_creation:
            return reply.unavailable(paused=reply.status == 403)
        if reply.status not in (403, 404, 501):
            reply.raise_if_unavailable()
        self._known_indices.append(index)
        return None

    async def _bulk(self, operations: Sequence[Operation], result: SendResult) -> None:
        body = "".join(one.text for one in operations).encode()
        headers = {"Content-Type": "application/x-ndjson", **self._credentials}
        reply = await self.request(self._url("_bulk"), body, headers, item=operations[0].item)
        reply.raise_if_unavailable()
        if reply.ok:
            self._read_items(reply, operations, result)
        elif _problem(reply).is_shard_limit:
            raise reply.unavailable()
        elif len(operations) > 1:  # too large, or one of them spoils it
            half = len(operations) // 2
            await self._bulk(operations[:half], result)
            await self._bulk(operations[half:], result)
        else:
            result.refused[operations[0].item.seq] = str(reply)

    def _read_items(
        self, reply: Reply, operations: Sequence[Operation], result: SendResult
    ) -> None:
        failed, unavailable = [], None
        for operation, answer in _bulk_items(reply, operations):
            if answer.status < 300 or (answer.status == 409 and operation.action == "create"):
                result.delivered.append(operation.item.seq)
            else:
                failed.append((operation, Problem.of(answer.status, answer.error)))
        current = index_at(self._clock(), self._config)
        others_stored = len(failed) < len(operations)
        for operation, problem in failed:
            index = operation.index
            # Whoever mends it may delete it, and then it needs our mapping again.
            if problem.status in (400, 403, 404) and index in self._known_indices:
                self._known_indices.remove(index)
            message = _explain(reply, index, problem)
            verdict = verdict_for(
                problem, current_index=index == current, others_stored=others_stored
            )
            if verdict == "refuse":
                result.refused[operation.item.seq] = message
            else:
                unavailable = SinkUnavailable(message, paused=verdict == "pause")
        if unavailable:
            raise unavailable

    def _url(self, name: str) -> URL:
        host = self._hosts[0]
        return host.with_path((host / name).raw_path, encoded=True, keep_query=True)


def _bulk_items(reply: Reply, operations: Sequence[Operation]) -> list[tuple[Operation, _Item]]:
    try:
        answers = msgspec.json.decode(reply.body, type=_Bulk).items
        return [(one, answer[one.action]) for one, answer in zip(operations, answers, strict=True)]
    except (msgspec.DecodeError, KeyError, ValueError):
        raise SinkUnavailable(f"not a bulk response: {reply}", paused=True) from None


def _problem(reply: Reply) -> Problem:
    try:
        error = msgspec.json.decode(reply.body, type=_Failure).error
    except (msgspec.DecodeError, ValueError):
        error = None
    return Problem.of(reply.status, error)


def _explain(reply: Reply, index: str, problem: Problem) -> str:
    host = reply.host
    if problem.is_exporters_index:
        return (
            f"the index {index} at {host} maps source as an object, as kubernetes-event-exporter "
            "writes it, so it can take no record: turn on exporter-compatible, or "
            "set index or indexFormat to a new name"
        )
    if problem.is_records_index:
        return (
            f"the index {index} at {host} maps source as text, as a record has it, so it cannot "
            "take the exporter's payload: set index or indexFormat to a new name"
        )
    words = reply.quote(f"{problem.type}: {problem.reason}")
    return f"{host} answered {problem.status} for a record: {words}"
