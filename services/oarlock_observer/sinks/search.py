"""The bulk API of Elasticsearch and OpenSearch."""

import base64
from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec
from yarl import URL

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock_observer.records import Record, to_line
from oarlock_observer.routing.receivers import SearchBlock
from oarlock_observer.sinks.http import HttpSink, Reply
from oarlock_observer.sinks.sink import Receipt, Unavailable, shaped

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


class SearchSink(HttpSink):
    def __init__(self, block: SearchBlock) -> None:
        super().__init__(block)
        self._block = block
        self._hosts = deque(map(URL, block.hosts or [block.cloud_url]))
        self._indices: deque[str] = deque(maxlen=_INDICES_REMEMBERED)
        self._credentials: dict[str, str] = {}
        if block.api_key:
            self._credentials["Authorization"] = f"ApiKey {block.api_key.strip()}"
        elif block.username:
            pair = base64.b64encode(f"{block.username}:{block.password}".encode()).decode()
            self._credentials["Authorization"] = f"Basic {pair}"

    async def send(self, records: Sequence[Record], receipt: Receipt) -> None:
        try:
            for index in sorted({index_of(record, self._block) for record in records}):
                await self._create(index)
            await self._bulk(records, receipt)
        except Unavailable:
            self._hosts.rotate(-1)
            raise

    async def _create(self, index: str) -> None:
        """Any refusal is fine: it exists, it is a data stream, or only a write may create it."""
        if index not in self._indices:
            headers = {"Content-Type": "application/json", **self._credentials}
            body = msgspec.json.encode({"mappings": _MAPPINGS})
            reply = await self.request(self._hosts[0] / index, body, headers, "PUT")
            if reply.status in (401, 429, 502, 503, 504):
                reply.raise_unless_final()
            self._indices.append(index)

    async def _bulk(self, records: Sequence[Record], receipt: Receipt) -> None:
        body = "".join(_operation(record, self._block) for record in records).encode()
        headers = {"Content-Type": "application/x-ndjson", **self._credentials}
        reply = await self.request(self._hosts[0] / "_bulk", body, headers)
        reply.raise_unless_final()
        if reply.ok:
            _read_items(reply, records, receipt)
        elif half := len(records) // 2:  # too large, or one of them spoils it
            await self._bulk(records[:half], receipt)
            await self._bulk(records[half:], receipt)
        else:
            receipt.refused[records[0].seq] = str(reply)


def index_of(record: Record, block: SearchBlock) -> str:
    """By the record's own time, so that a retry on another day meets the same id."""
    if block.index and not block.index_format:
        return block.index
    return record.time.strftime(block.index_format or _DEFAULT_FORMAT)


def _operation(record: Record, block: SearchBlock) -> str:
    document = msgspec.to_builtins(shaped(record, block))
    for key in ("labels", "annotations"):
        # As a map, `app` and `app.kubernetes.io/name` would be a text field and an object at once.
        if key in document and not block.layout:
            document[key] = [{"key": k, "value": v} for k, v in document[key].items()]
    action = {"create": {"_index": index_of(record, block), "_id": record.id}}
    return f"{to_line(action)}\n{to_line({'@timestamp': record.time, **document})}\n"


def _read_items(reply: Reply, records: Sequence[Record], receipt: Receipt) -> None:
    try:
        items = [item["create"] for item in msgspec.json.decode(reply.body, type=_Bulk).items]
        answers = list(zip(records, items, strict=True))
    except (msgspec.DecodeError, KeyError, ValueError):
        raise Unavailable(f"not a bulk response: {reply}", paused=True) from None
    later = None
    for record, item in answers:
        if item.status < 300 or item.status == 409:
            receipt.delivered.append(record.seq)
            continue
        kind = dig(item.error, "type", default="")
        cause = one_line(f"{kind}: {dig(item.error, 'reason', default=item.error)}", 300)
        message = f"{reply.host} answered {item.status} for a record: {cause}"
        if item.status == 400 and kind != "index_closed_exception":
            receipt.refused[record.seq] = message
        else:
            later = Unavailable(message, paused=item.status in (401, 403, 404))
    if later:
        raise later
