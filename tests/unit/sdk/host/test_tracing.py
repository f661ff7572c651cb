"""The OTEL_* variables, each case in a process of its own, since tracing is set up once."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import pytest

PROGRAM = """
from oarlock.logs import configure_logs
from oarlock.telemetry import configure_tracing, tracer
configure_logs("info")
flush = configure_tracing("test")
tracer.start_span("the-span").end()
flush()
"""


@pytest.fixture
def received():
    return []


@pytest.fixture
def collectors(received):
    """By protocol, the URL of a server that puts what it is sent in `received`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    export = grpc.unary_unary_rpc_method_handler(lambda body, _: received.append(body) or b"")
    service = "opentelemetry.proto.collector.trace.v1.TraceService"
    handlers = [grpc.method_handlers_generic_handler(service, {"Export": export})]
    with ThreadPoolExecutor(1) as pool, HTTPServer(("127.0.0.1", 0), Handler) as http:
        server = grpc.server(pool, handlers)
        ports = {"grpc": server.add_insecure_port("127.0.0.1:0"), "http": http.server_port}
        server.start()
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield {protocol: f"http://127.0.0.1:{port}" for protocol, port in ports.items()}
        http.shutdown()
        server.stop(None).wait()


@pytest.mark.parametrize(
    ("variables", "collector", "destinations", "warned_of"),
    [
        ({"TRACES_EXPORTER": "NONE"}, "grpc", set(), []),
        ({"TRACES_EXPORTER": "console"}, "grpc", {"console"}, []),
        ({"TRACES_EXPORTER": "Console, OTLP,zipkin"}, "grpc", {"console", "otlp"}, ["zipkin"]),
        ({"EXPORTER_OTLP_PROTOCOL": "HTTP/JSON"}, "http", {"otlp"}, ["http/json"]),
        (
            {
                "TRACES_EXPORTER": "jaeger",
                "EXPORTER_OTLP_PROTOCOL": "thrift",
                "EXPORTER_OTLP_TRACES_COMPRESSION": "zstd",
                "EXPORTER_OTLP_COMPRESSION": "None",
                "BSP_MAX_QUEUE_SIZE": "0",
                "SPAN_ATTRIBUTE_COUNT_LIMIT": "many",
            },
            "grpc",
            {"otlp"},
            ["thrift", "zstd", "QUEUE_SIZE", "many", "jaeger"],
        ),
        ({"BSP_MAX_EXPORT_BATCH_SIZE": "9999"}, "grpc", set(), ["no span is exported"]),
    ],
    ids=["none", "console", "a list", "json", "unknown values", "a contradiction"],
)
def test_values_ignore_case_and_a_bad_one_only_warns(
    collectors, received, variables, collector, destinations, warned_of
):
    given = variables | {"EXPORTER_OTLP_ENDPOINT": collectors[collector]}
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OTEL_")}
    environment |= {f"OTEL_{name}": value for name, value in given.items()}
    environment |= {"no_proxy": "127.0.0.1", "OTEL_EXPORTER_OTLP_TIMEOUT": "120"}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    outputs = {"console": result.stdout.encode(), "otlp": b"".join(received)}
    assert {name for name, output in outputs.items() if b"the-span" in output} == destinations
    lines = [line for line in result.stderr.splitlines() if line.startswith("{")]
    warnings = [json.loads(line)["text"] for line in lines]
    assert len(warnings) == len(warned_of), warnings
    assert all(word in warning for word, warning in zip(warned_of, warnings, strict=True))
