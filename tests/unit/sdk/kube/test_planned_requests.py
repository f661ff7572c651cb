"""The real transport sends nothing for a planned run."""

import contextlib
import ssl

import pytest

from oarlock.keys import POD
from oarlock.kube import Kube
from oarlock.kube.credentials import Credentials
from oarlock.kube.transport import Transport
from oarlock.util.planned_run import ForecastEnds, planned


async def open_a_stream(kube):
    async with kube.transport.stream("/api/v1/pods", {}, {}, 1):
        pass


@pytest.mark.parametrize(
    "ask",
    [
        lambda kube: kube.transport.request("GET", "/api"),
        open_a_stream,
        lambda kube: kube.list(POD),
    ],
    ids=["a request", "a stream", "discovery"],
)
async def test_it_ends_the_forecast_before_it_sends(ask, monkeypatch):
    monkeypatch.setattr(Transport, "_send", lambda *_: pytest.fail("a request was sent"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    credentials = Credentials("https://127.0.0.1:1", "Bearer x", tls, None, None, ())

    async with contextlib.AsyncExitStack() as cleanup:
        transport = Transport(credentials, None, None, "test")
        cleanup.push_async_callback(transport.close)
        with planned(True), pytest.raises(ForecastEnds, match="ask the API server"):
            await ask(Kube(transport, "test"))
