"""A record as an operation of a bulk request: its index, its id and its document."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from oarlock_observer.model.records import to_line
from oarlock_observer.model.timestamps import is_real
from oarlock_observer.routing.sink_config import SearchConfig, format_index
from oarlock_observer.sinks.outgoing import Outgoing

_DEFAULT_FORMAT = "kubernetes-events-{2006.01.02}"


@dataclass(frozen=True)
class Operation:
    item: Outgoing
    index: str
    action: str
    text: str
    """Its two lines."""


def index_at(time: datetime, config: SearchConfig) -> str:
    if config.index and not config.index_format:
        return config.index
    return format_index(config.index_format or _DEFAULT_FORMAT, time)


def operation_of(item: Outgoing, config: SearchConfig) -> Operation:
    """Its index is dated by a time that is stored, so a retry on another day meets the same id."""
    record, compatible = item.record, item.options.compatible
    # The exporter dates by its own clock. A backlog of the first release can hold a time in 1970.
    by_own_time = is_real(record.time) and not compatible
    index = index_at(record.time if by_own_time else record.observed_time, config)
    action, target = "create", {"_index": index, "_id": record.id}
    if compatible and config.use_event_id and record.event:
        action, target["_id"] = "index", record.event.uid
    if compatible and config.type not in ("", "_doc"):  # a server that has no types refuses any
        target["_type"] = config.type
    document = item.line(config) if compatible else _timestamped(item, config)
    return Operation(item, index, action, f"{to_line({action: target})}\n{document}\n")


def _timestamped(item: Outgoing, config: SearchConfig) -> str:
    document = msgspec.to_builtins(item.payload(config))
    for key in ("labels", "annotations"):
        # As a map, `app` and `app.kubernetes.io/name` would be a text field and an object at once.
        if key in document and not config.layout:
            document[key] = [{"key": k, "value": v} for k, v in document[key].items()]
    return to_line({"@timestamp": item.record.time, **document})
