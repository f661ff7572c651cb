"""What the command is given to draw."""

from datetime import UTC, datetime, timedelta

from oarlock.v1 import observer_pb2

START = datetime(2026, 1, 31, 10, tzinfo=UTC)


def span(name, parent="", start=0, end=10**6, **more):
    identity = {"trace_id": "a" * 32, "span_id": name, "parent_id": parent, "name": name}
    rest = {"service": "oarlock-gateway", "status": "unset", "status_message": "", "links": []}
    return identity | rest | {"start_ns": start, "end_ns": end, "attributes": {}} | more


def record(second, reason):
    return observer_pb2.Record(source="pod", reason=reason, time=START + timedelta(seconds=second))
