"""A small OTLP receiver: takes spans over gRPC, and answers questions about the newest in HTTP.

    GET /spans?trace_id=ID&name=NAME&service=SERVICE&attribute=KEY=VALUE

Every filter is optional, and `attribute` may be repeated. The answer is `{"spans": [...]}`.
"""

import argparse
import json
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

KEPT_SPANS = 100_000


class _Kept(NamedTuple):
    trace_id: str
    name: str
    service: str
    encoded: bytes


class Store(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self, size: int = KEPT_SPANS) -> None:
        self._spans: deque[_Kept] = deque(maxlen=size)

    def Export(
        self, request: trace_service_pb2.ExportTraceServiceRequest, context: object
    ) -> trace_service_pb2.ExportTraceServiceResponse:
        for group in request.resource_spans:
            service = str(_attributes(group.resource.attributes).get("service.name", ""))
            self._spans += [
                _Kept(span.trace_id.hex(), span.name, service, span.SerializeToString())
                for scope in group.scope_spans
                for span in scope.spans
            ]
        return trace_service_pb2.ExportTraceServiceResponse()

    def find(self, query: Mapping[str, list[str]]) -> list[dict[str, Any]]:
        """In order of their start."""
        kept = list(self._spans)
        for field in query.keys() & {"trace_id", "name", "service"}:
            kept = [span for span in kept if getattr(span, field) in query[field]]
        wanted = [text.partition("=")[::2] for text in query.get("attribute", ())]
        for key, _ in wanted:
            kept = [span for span in kept if key.encode() in span.encoded]
        spans = [
            span
            for span in map(_decode, kept)
            if all(_text(span["attributes"].get(key)) == value for key, value in wanted)
        ]
        return sorted(spans, key=lambda span: span["start_ns"])


def _decode(kept: _Kept) -> dict[str, Any]:
    span = Span.FromString(kept.encoded)
    return {
        "service": kept.service,
        "name": span.name,
        "kind": Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_").lower(),
        "trace_id": kept.trace_id,
        "span_id": span.span_id.hex(),
        "parent_id": span.parent_span_id.hex(),
        "links": [
            {"trace_id": link.trace_id.hex(), "span_id": link.span_id.hex()} for link in span.links
        ],
        "start_ns": span.start_time_unix_nano,
        "end_ns": span.end_time_unix_nano,
        "status": Status.StatusCode.Name(span.status.code).removeprefix("STATUS_CODE_").lower(),
        "status_message": span.status.message,
        "attributes": _attributes(span.attributes),
        "events": [
            {"name": event.name, "attributes": _attributes(event.attributes)}
            for event in span.events
        ],
    }


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return value.bytes_value.hex()
        case scalar:
            return getattr(value, scalar)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def serve(address: str, http_address: str) -> None:
    store = Store()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            if url.path not in ("/spans", "/readyz"):
                self.send_error(404, "try /spans")
                return
            answer = {"spans": store.find(parse_qs(url.query))} if url.path == "/spans" else {}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.so_reuseport", 0)])
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(store, server)  # type: ignore[no-untyped-call]
    host, _, port = http_address.rpartition(":")
    try:
        server.add_insecure_port(address)
        queries = ThreadingHTTPServer((host, int(port)), Handler)
    except (RuntimeError, OSError) as error:
        sys.exit(f"error: cannot listen on {address} and {http_address}: {error}")
    server.start()
    queries.serve_forever(poll_interval=60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--address", required=True)
    parser.add_argument("--probe-address", required=True)
    arguments = parser.parse_args()
    serve(arguments.address, arguments.probe_address)
