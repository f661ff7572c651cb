"""OpenTelemetry logs over HTTP."""

import gzip
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as pb
from opentelemetry.proto.logs.v1 import logs_pb2

from oarlock.host.tracing import VERSION
from oarlock.outbound import url_as_written
from oarlock.times import Clock, format_time
from oarlock_observer.model.records import Cluster, Record, to_line
from oarlock_observer.model.timestamps import to_micros
from oarlock_observer.routing.sink_config import OtlpConfig
from oarlock_observer.sinks.base import SendResult
from oarlock_observer.sinks.http import HttpSink, Reply
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing

_RETRIED_STATUSES = (429, 502, 503, 504)
_SEVERITIES = {
    "normal": logs_pb2.SEVERITY_NUMBER_INFO,
    "warning": logs_pb2.SEVERITY_NUMBER_WARN,
    "error": logs_pb2.SEVERITY_NUMBER_ERROR,
    "critical": logs_pb2.SEVERITY_NUMBER_FATAL,
}

Attributes = dict[str, str | int | bool]


class OtlpSink(HttpSink):
    def __init__(
        self, config: OtlpConfig, cluster: Cluster, clock: Clock, options: SinkOptions
    ) -> None:
        super().__init__(config, clock, options)
        self._config = config
        self._cluster = cluster
        url = url_as_written(config.endpoint)
        self._url = url.with_path("/v1/logs", keep_query=True) if url.path == "/" else url

    def preview(self, item: Outgoing) -> str:
        return _as_json(export_request([item.record], self._cluster)).decode()

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        for batch in self.batches(items, result):
            await self._export(batch, result)

    async def _export(self, items: Sequence[Outgoing], result: SendResult) -> None:
        records = [item.record for item in items]
        request = export_request(records, self._cluster)
        if self._config.encoding == "json":
            body, headers = _as_json(request), {"Content-Type": "application/json"}
        else:
            body, headers = request.SerializeToString(), {"Content-Type": "application/x-protobuf"}
        if self._config.compression == "gzip":
            body, headers["Content-Encoding"] = gzip.compress(body, compresslevel=1), "gzip"
        reply = await self.request(self._url, body, headers, item=items[0])
        if reply.status in _RETRIED_STATUSES:
            raise reply.unavailable()
        if reply.ok:
            result.delivered += [record.seq for record in records]
            result.warning = self._partial_success(reply) or result.warning
        elif reply.status == 413 and len(records) > 1:
            half = len(records) // 2
            await self._export(items[:half], result)
            await self._export(items[half:], result)
        else:
            result.refused |= {record.seq: str(reply) for record in records}

    def _partial_success(self, reply: Reply) -> str:
        """The protocol does not say which records were rejected, and forbids a retry."""
        response = pb.ExportLogsServiceResponse()
        try:
            if self._config.encoding == "json":
                json_format.Parse(reply.body, response, ignore_unknown_fields=True)
            else:
                response.ParseFromString(reply.body)
        except (json_format.ParseError, DecodeError, UnicodeError):
            return ""
        count = response.partial_success.rejected_log_records
        message = response.partial_success.error_message
        if not (count or message):
            return ""
        return f"{reply.host} rejected {count} records: {reply.quote(message)}"


def _as_json(request: pb.ExportLogsServiceRequest) -> bytes:
    return msgspec.json.encode(json_format.MessageToDict(request, use_integers_for_enums=True))


def export_request(records: Sequence[Record], cluster: Cluster) -> pb.ExportLogsServiceRequest:
    request = pb.ExportLogsServiceRequest()
    scopes: dict[tuple[object, ...], logs_pb2.ScopeLogs] = {}
    for record in records:
        resource = _resource(record, cluster)
        key = tuple(resource.items())
        if key not in scopes:
            logs = request.resource_logs.add()
            _add_attributes(logs.resource.attributes, resource)
            scopes[key] = logs.scope_logs.add(scope={"name": "oarlock", "version": VERSION})
        entry = scopes[key].log_records.add(
            time_unix_nano=_nanos(record.time),
            observed_time_unix_nano=_nanos(record.observed_time),
            severity_number=_SEVERITIES.get(record.type.lower()),
            severity_text=record.type,
            event_name="k8s.event" if record.event else f"oarlock.{record.source}.{record.reason}",
        )
        entry.body.string_value = record.message
        _add_attributes(entry.attributes, _attributes(record))
    return request


def _resource(record: Record, cluster: Cluster) -> Attributes:
    about = record.object
    found: Attributes = {
        "k8s.cluster.name": cluster.name,
        "k8s.cluster.uid": cluster.uid,
        "deployment.environment.name": record.env,
        "k8s.namespace.name": record.namespace,
        "k8s.node.name": record.node,
        "k8s.object.api_version": about.api_version,
        "k8s.object.kind": about.kind,
        "k8s.object.name": about.name,
        "k8s.object.uid": about.uid,
        "k8s.object.fieldpath": about.field_path,
    }
    if about.kind == "Pod":
        found |= {"k8s.pod.name": about.name, "k8s.pod.uid": about.uid}
        found |= {f"k8s.pod.label.{key}": value for key, value in record.labels.items()}
        found |= {f"k8s.pod.annotation.{key}": value for key, value in record.annotations.items()}
    return found


def _attributes(record: Record) -> Attributes:
    details = record.details
    found: Attributes = {
        "log.record.uid": record.id,
        "k8s.namespace.name": record.namespace,
        "k8s.container.name": record.container,
        "k8s.container.restart_count": details.get("newCount", details.get("restartCount", "")),
        "container.id": str(details.get("containerID", "")).rpartition("://")[2],
        "oarlock.seq": record.seq,
        "oarlock.source": record.source,
        "oarlock.reason": record.reason,
        "oarlock.backfilled": record.backfilled,
        "oarlock.pod_status": record.pod_status,
        "oarlock.owner": f"{record.owner.kind}/{record.owner.name}" if record.owner else "",
        "oarlock.manager": record.manager,
        "oarlock.changes": to_line(record.changes) if record.changes else "",
        **{f"oarlock.details.{key}": value for key, value in details.items()},
    }
    if event := record.event:
        return found | {
            "k8s.event.reason": record.reason,
            "k8s.event.action": event.action,
            "k8s.event.start_time": format_time(event.first_seen, micro=True),
            "k8s.event.name": event.name,
            "k8s.event.uid": event.uid,
            "k8s.event.count": event.count,
            "oarlock.event.delta": event.delta,
            "oarlock.event.component": event.component,
        }
    match record.reason:
        case "container_waiting":
            found["k8s.container.status.reason"] = details.get("reason", "")
        case "container_terminated":
            found["k8s.container.status.last_terminated_reason"] = details.get("reason", "")
        case "succeeded" | "failed":
            found["k8s.pod.status.phase"] = record.reason.title()
            found["k8s.pod.status.reason"] = details.get("reason", "")
    return found


def _add_attributes(attributes: Any, values: Mapping[str, str | int | bool]) -> None:
    for key, value in values.items():
        if isinstance(value, bool):
            attributes.add(key=key).value.bool_value = value
        elif isinstance(value, int):
            attributes.add(key=key).value.int_value = value
        elif value:
            attributes.add(key=key).value.string_value = value


def _nanos(moment: datetime) -> int:
    """0 is the protocol's "unknown", for a time that it cannot hold."""
    nanos = to_micros(moment) * 1000
    return nanos if 0 <= nanos < 1 << 63 else 0
