"""A new certificate takes effect on both kinds of server, whatever its type of key."""

import asyncio

import pytest
import uvloop
from structlog.testing import capture_logs

from oarlock.host import changing_files
from oarlock.rpc.server import Server
from oarlock.settings import ServiceSettings
from oarlock.testing import eventually
from tests.support.security.load import served_certificate
from tests.support.tls import free_port, mount, new_pair, webhook_server


@pytest.fixture(autouse=True)
def prompt_rotation(monkeypatch):
    monkeypatch.setattr(changing_files, "_FRESH_SECONDS", 0)
    monkeypatch.setattr("oarlock.runtime.webhook_server._ROTATION_SECONDS", 0.01)


def grpc_server(directory, port):
    settings = ServiceSettings(tls_dir=directory, address=f"0.0.0.0:{port}")  # TLS is off loopback
    return Server(settings, None).serving([], str)


async def wait_served(port, certificate):
    await asyncio.to_thread(
        eventually, lambda: served_certificate(f"127.0.0.1:{port}") == certificate
    )


@pytest.mark.parametrize("server", [webhook_server, grpc_server])
def test_a_change_of_key_type_takes_effect(tmp_path, server):
    async def rotate():
        port, first = free_port(), mount(tmp_path, new_pair("ecdsa"))
        async with server(tmp_path, port):
            await wait_served(port, first)
            for key_type in ("rsa", "ecdsa", "rsa"):
                await wait_served(port, mount(tmp_path, new_pair(key_type)))

    uvloop.run(rotate())


def test_a_webhook_keeps_its_certificate_until_a_broken_pair_is_mended(tmp_path):
    async def rotate(logs):
        port, first, second = free_port(), mount(tmp_path, new_pair("ecdsa")), new_pair("ecdsa")
        async with webhook_server(tmp_path, port):
            (tmp_path / "tls.crt").write_bytes(second.certificate_pem)
            await asyncio.to_thread(eventually, lambda: logs)
            await wait_served(port, first)
            await wait_served(port, mount(tmp_path, second))

    with capture_logs() as logs:
        uvloop.run(rotate(logs))
    assert [entry["event"] for entry in logs] == ["keeping the previous webhook certificate"]
