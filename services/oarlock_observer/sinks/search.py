"""The bulk API of Elasticsearch and OpenSearch."""

import base64
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from yarl import URL

from oarlock import times
from oarlock.outbound import url_as_written
from oarlock_observer.model.records import Record, is_real, to_line
from oarlock_observer.routing.receivers import SearchBlock
from oarlock_observer.sinks.base import Receipt, Unavailable, shaped
from oarlock_observer.sinks.http import HttpSink, Reply
from oarlock_observer.sinks.search_errors import Problem, judge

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
    def __init__(self, block: SearchBlock) -> None:
        super().__init__(block)
        self._block = block
        self._hosts = deque(map(url_as_written, block.hosts or [block.cloud_url]))
        self._indices: deque[str] = deque(maxlen=_INDICES_REMEMBERED)
        self._credentials: dict[str, str] = {}
        if block.api_key:
            self._credentials["Authorization"] = f"ApiKey {block.api_key.strip()}"
        elif block.username:
            pair = base64.b64encode(f"{block.username}:{block.password}".encode()).decode()
            self._credentials["Authorization"] = f"Basic {pair}"

    async def send(self, records: Sequence[Record], receipt: Receipt) -> None:
        try:
            put_off = {}
            for index in sorted({index_of(record, self._block) for record in records}):
                if refusal := await self._create(index):
                    put_off[index] = refusal
            # A write would make such an index without our mapping, if there were room by then.
            if ready := [r for r in records if index_of(r, self._block) not in put_off]:
                await self._bulk(ready, receipt)
            if put_off:
                raise next(iter(put_off.values()))
        except Unavailable:
            self._hosts.rotate(-1)
            raise

    async def _create(self, index: str) -> Unavailable | None:
        """Returns why the index cannot be made yet.

        Most refusals are fine: it exists, it is a data stream, only a write may create it, or the
        server has no more than the bulk API.
        """
        if index in self._indices:
            return None
        headers = {"Content-Type": "application/json", **self._credentials}
        body = msgspec.json.encode({"mappings": _MAPPINGS})
        reply = await self.request(self._url(index), body, headers, "PUT")
        if _problem(reply).puts_off_creation:
            return reply.unavailable(paused=reply.status == 403)
        if reply.status not in (403, 404, 501):
            reply.raise_unless_final()
        self._indices.append(index)
        return None

    async def _bulk(self, records: Sequence[Record], receipt: Receipt) -> None:
        body = "".join(_operation(record, self._block) for record in records).encode()
        headers = {"Content-Type": "application/x-ndjson", **self._credentials}
        reply = await self.request(self._url("_bulk"), body, headers)
        reply.raise_unless_final()
        if reply.ok:
            self._read_items(reply, records, receipt)
        elif _problem(reply).is_shard_limit:
            raise reply.unavailable()
        elif half := len(records) // 2:  # too large, or one of them spoils it
            await self._bulk(records[:half], receipt)
            await self._bulk(records[half:], receipt)
        else:
            receipt.refused[records[0].seq] = str(reply)

    def _read_items(self, reply: Reply, records: Sequence[Record], receipt: Receipt) -> None:
        failed, later = [], None
        for record, item in _answers(reply, records):
            if item.status < 300 or item.status == 409:
                receipt.delivered.append(record.seq)
            else:
                failed.append((record, Problem.of(item.status, item.error)))
        current, others_stored = _index_at(times.now(), self._block), len(failed) < len(records)
        for record, problem in failed:
            index = index_of(record, self._block)
            # Whoever mends it may delete it, and then it needs our mapping again.
            if problem.status in (400, 403, 404) and index in self._indices:
                self._indices.remove(index)
            message = _explained(reply.host, index, problem)
            verdict = judge(problem, current_index=index == current, others_stored=others_stored)
            if verdict == "refuse":
                receipt.refused[record.seq] = message
            else:
                later = Unavailable(message, paused=verdict == "pause")
        if later:
            raise later

    def _url(self, name: str) -> URL:
        host = self._hosts[0]
        return host.with_path((host / name).raw_path, encoded=True, keep_query=True)


def index_of(record: Record, block: SearchBlock) -> str:
    """By the record's own time, so that a retry on another day meets the same id."""
    # A backlog that an earlier release left can hold a time in 1970.
    return _index_at(record.time if is_real(record.time) else record.observed_time, block)


def _index_at(time: datetime, block: SearchBlock) -> str:
    if block.index and not block.index_format:
        return block.index
    return time.strftime(block.index_format or _DEFAULT_FORMAT)


def _operation(record: Record, block: SearchBlock) -> str:
    document = msgspec.to_builtins(shaped(record, block))
    for key in ("labels", "annotations"):
        # As a map, `app` and `app.kubernetes.io/name` would be a text field and an object at once.
        if key in document and not block.layout:
            document[key] = [{"key": k, "value": v} for k, v in document[key].items()]
    action = {"create": {"_index": index_of(record, block), "_id": record.id}}
    return f"{to_line(action)}\n{to_line({'@timestamp': record.time, **document})}\n"


def _answers(reply: Reply, records: Sequence[Record]) -> list[tuple[Record, _Item]]:
    try:
        items = [item["create"] for item in msgspec.json.decode(reply.body, type=_Bulk).items]
        return list(zip(records, items, strict=True))
    except (msgspec.DecodeError, KeyError, ValueError):
        raise Unavailable(f"not a bulk response: {reply}", paused=True) from None


def _problem(reply: Reply) -> Problem:
    try:
        error = msgspec.json.decode(reply.body, type=_Failure).error
    except (msgspec.DecodeError, ValueError):
        error = None
    return Problem.of(reply.status, error)


def _explained(host: str, index: str, problem: Problem) -> str:
    if problem.is_exporters_index:
        return (
            f"the index {index} at {host} maps source as an object, as kubernetes-event-exporter "
            "writes it, so it can take no record: set index or indexFormat to a new name"
        )
    return f"{host} answered {problem.status} for a record: {problem}"
