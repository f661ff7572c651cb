from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from oarlock.v1.gateway_pb2 import InspectResponse, Run
from oarlock_cli.console.pages.objects.trace import show
from oarlock_cli.console.visit import Store, Visit
from oarlock_cli.errors import NoAnswer
from oarlock_cli.facts.objects import trace
from oarlock_cli.options import ClientOptions


@pytest.mark.parametrize(
    ("answer", "seconds"), [(InspectResponse(), 30), (NoAnswer("cannot reach the gateway"), 3)]
)
async def test_an_old_trace_is_refreshed_seldom_unless_a_part_is_missing(
    monkeypatch, answer, seconds
):
    query = {"id": "a" * 32, "controller": "revision", "key": "shop/Pod/web"}
    spans = trace.outline(query["controller"], query["key"], Run())
    spans = [span | {"trace_id": query["id"], "links": []} for span in spans]
    monkeypatch.setattr(trace, "read", AsyncMock(return_value=spans))
    session = SimpleNamespace(options=ClientOptions(), ask_gateway=AsyncMock(side_effect=[answer]))
    view = await show(Visit(session, Store(), "/trace", query))
    assert view.refresh_seconds == seconds
