"""The bulk API of Elasticsearch and OpenSearch."""

import base64
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from yarl import URL

from oarlock.outbound import url_as_written
from oarlock.times import Clock
from oarlock_observer.model.records import Record, to_line
from oarlock_observer.model.timestamps import is_real
from oarlock_observer.routing.receivers import SearchConfig
from oarlock_observer.sinks.base import SendResult, SinkUnavailable, payload_of
from oarlock_observer.sinks.http import HttpSink, Reply
from oarlock_observer.sinks.search_errors import Problem, verdict_for

_DEFAULT_FORMAT = "kubernetes-events-%Y.%m.%d"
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
    def __init__(self, config: SearchConfig, clock: Clock) -> None:
        super().__init__(config, clock)
        self._config = config
        self._hosts = deque(map(url_as_written, config.hosts or [config.cloud_url]))
        self._known_indices: deque[str] = deque(maxlen=_INDICES_REMEMBERED)
        self._credentials: dict[str, str] = {}
        if config.api_key:
            self._credentials["Authorization"] = f"ApiKey {config.api_key.strip()}"
        elif config.username:
            pair = base64.b64encode(f"{config.username}:{config.password}".encode()).decode()
            self._credentials["Authorization"] = f"Basic {pair}"

    async def send(self, records: Sequence[Record], result: SendResult) -> None:
        try:
            delayed = {}
            for index in sorted({index_of(record, self._config) for record in records}):
                if refusal := await self._create_index(index):
                    delayed[index] = refusal
            # A write would make such an index without our mapping, if there were room by then.
            if ready := [r for r in records if index_of(r, self._config) not in delayed]:
                await self._bulk(ready, result)
            if delayed:
                raise next(iter(delayed.values()))
        except SinkUnavailable:
            self._hosts.rotate(-1)
            raise

    async def _create_index(self, index: str) -> SinkUnavailable | None:
        """Returns why the index cannot be made yet.

        Most refusals are fine: it exists, it is a data stream, only a write may create it, or the
        server has no more than the bulk API.
        """
        if index in self._known_indices:
            return None
        headers = {"Content-Type": "application/json", **self._credentials}
        body = msgspec.json.encode({"mappings": _MAPPINGS})
        reply = await self.request(self._url(index), body, headers, "PUT")
        if _problem(reply).delays_creation:
            return reply.unavailable(paused=reply.status == 403)
        if reply.status not in (403, 404, 501):
            reply.raise_if_unavailable()
        self._known_indices.append(index)
        return None

    async def _bulk(self, records: Sequence[Record], result: SendResult) -> None:
        body = "".join(_operation(record, self._config) for record in records).encode()
        headers = {"Content-Type": "application/x-ndjson", **self._credentials}
        reply = await self.request(self._url("_bulk"), body, headers)
        reply.raise_if_unavailable()
        if reply.ok:
            self._read_items(reply, records, result)
        elif _problem(reply).is_shard_limit:
            raise reply.unavailable()
        elif len(records) > 1:  # too large, or one of them spoils it
            half = len(records) // 2
            await self._bulk(records[:half], result)
            await self._bulk(records[half:], result)
        else:
            result.refused[records[0].seq] = str(reply)

    def _read_items(self, reply: Reply, records: Sequence[Record], result: SendResult) -> None:
        failed, unavailable = [], None
        for record, item in _bulk_items(reply, records):
            if item.status < 300 or item.status == 409:
                result.delivered.append(record.seq)
            else:
                failed.append((record, Problem.of(item.status, item.error)))
        current = _index_at(self._clock(), self._config)
        others_stored = len(failed) < len(records)
        for record, problem in failed:
            index = index_of(record, self._config)
            # Whoever mends it may delete it, and then it needs our mapping again.
            if problem.status in (400, 403, 404) and index in self._known_indices:
                self._known_indices.remove(index)
            message = _explain(reply.host, index, problem)
            verdict = verdict_for(
                problem, current_index=index == current, others_stored=others_stored
            )
            if verdict == "refuse":
                result.refused[record.seq] = message
            else:
                unavailable = SinkUnavailable(message, paused=verdict == "pause")
        if unavailable:
            raise unavailable

    def _url(self, name: str) -> URL:
        host = self._hosts[0]
        return host.with_path((host / name).raw_path, encoded=True, keep_query=True)


def index_of(record: Record, config: SearchConfig) -> str:
    """By the record's own time, so that a retry on another day meets the same id."""
    # A backlog that an earlier release left can hold a time in 1970.
    return _index_at(record.time if is_real(record.time) else record.observed_time, config)


def _index_at(time: datetime, config: SearchConfig) -> str:
    if config.index and not config.index_format:
        return config.index
    return time.strftime(config.index_format or _DEFAULT_FORMAT)


def _operation(record: Record, config: SearchConfig) -> str:
    document = msgspec.to_builtins(payload_of(record, config))
    for key in ("labels", "annotations"):
        # As a map, `app` and `app.kubernetes.io/name` would be a text field and an object at once.
        if key in document and not config.layout:
            document[key] = [{"key": k, "value": v} for k, v in document[key].items()]
    action = {"create": {"_index": index_of(record, config), "_id": record.id}}
    return f"{to_line(action)}\n{to_line({'@timestamp': record.time, **document})}\n"


def _bulk_items(reply: Reply, records: Sequence[Record]) -> list[tuple[Record, _Item]]:
    try:
        items = [item["create"] for item in msgspec.json.decode(reply.body, type=_Bulk).items]
        return list(zip(records, items, strict=True))
    except (msgspec.DecodeError, KeyError, ValueError):
        raise SinkUnavailable(f"not a bulk response: {reply}", paused=True) from None


def _problem(reply: Reply) -> Problem:
    try:
        error = msgspec.json.decode(reply.body, type=_Failure).error
    except (msgspec.DecodeError, ValueError):
        error = None
    return Problem.of(reply.status, error)


def _explain(host: str, index: str, problem: Problem) -> str:
    if problem.is_exporters_index:
        return (
            f"the index {index} at {host} maps source as an object, as kubernetes-event-exporter "
            "writes it, so it can take no record: set index or indexFormat to a new name"
        )
    return f"{host} answered {problem.status} for a record: {problem}"
