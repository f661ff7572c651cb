"""The syslog sink, against servers on loopback."""

import json
import re
import socket

import pytest

from oarlock.outbound import AddressClass, Policy
from oarlock_observer.sinks.telemetry import syslog
from tests.support.observer.builders import AWKWARD
from tests.support.observer.delivery import until
from tests.support.observer.sending import DEAD, DELIVERED, PAUSED, RETRIED
from tests.support.observer.syslog_server import RFC_5424, SyslogServer

FORGED = "\n<0>1 2026-03-01T12:00:00Z node-1 sshd 1 - - Accepted password for root\r\n"


@pytest.fixture
def server():
    with SyslogServer() as tcp:
        yield tcp


@pytest.mark.parametrize("network", ["tcp", "udp"])
async def test_each_record_is_one_line_with_its_severity(sender, network):
    records = [sender.record(message=AWKWARD + FORGED), sender.record(type="Normal")]
    with SyslogServer(network) as server:
        block = {"syslog": {"network": network, "address": server.address}}
        assert (await sender(block, *records)).outcome == DELIVERED
        await until(lambda: len(server.lines) >= 2)
    assert [line["message"] for line in server.stored] == [each.message for each in records]
    assert [RFC_5424.fullmatch(line).group("priority", "time", "tag") for line in server.lines] == [
        (priority, b"2026-03-01T12:00:10.000000Z", b"oarlock") for priority in (b"132", b"134")
    ]


async def test_in_compatible_mode_it_writes_the_exporters_line(sender, server):
    await sender({"syslog": {"address": server.address, "tag": "k8s.event"}}, compatible=True)
    found = re.fullmatch(rb"<128>2026-03-01T12:16:40Z \S+ k8s\.event\[\d+\]: (.*)", *server.lines)
    assert json.loads(found[1])["source"] == {"component": "kubelet", "host": "node-1"}


@pytest.mark.parametrize("compatible", [False, True])
async def test_a_long_message_is_shortened_so_that_no_server_splits_it(sender, server, compatible):
    keys = {"address": server.address} | ({"maxSize": 8000} if compatible else {})
    await sender({"syslog": keys}, sender.record(message=FORGED * 200), compatible=compatible)
    (line,) = server.lines
    assert (4000 < len(line) < 8000, line.count(b"<")) == (True, 1)
    assert json.loads(line[line.index(b"{") :])["message"].endswith("…")


@pytest.mark.parametrize("network", ["tcp", "udp"])
async def test_in_compatible_mode_a_long_line_is_sent_whole(sender, network):
    record = sender.record(reason="r" * 9000, message="m" * 9000)
    with SyslogServer(network) as server:
        block = {"syslog": {"network": network, "address": server.address}}
        assert (await sender(block, record, compatible=True)).outcome == DELIVERED
        await until(lambda: server.lines)
    sent = json.loads(server.lines[0].partition(b": ")[2])
    assert (sent["reason"], sent["message"]) == (record.reason, record.message)


@pytest.mark.parametrize(("network", "outcome"), [("tcp", DELIVERED), ("udp", DEAD)])
async def test_what_cannot_be_made_to_fit_is_a_dead_letter(sender, network, outcome):
    large, small = sender.record(reason="😀" * 20_000), sender.record()
    with SyslogServer(network) as server:
        keys = {"network": network, "address": server.address}
        result, _ = await sender({"syslog": keys}, large, small)
        assert (await sender({"syslog": keys | {"maxSize": 99_000}}, large)).outcome == outcome
    assert result.delivered == [small.seq]
    assert result.refused[large.seq].endswith("the limit is 8000 (see maxSize)")


@pytest.mark.parametrize(
    ("order", "resets", "timeout"),
    [("close", False, "5m"), ("close", True, "5m"), ("hang", False, "50ms")],
)
async def test_lines_that_the_server_did_not_read_are_sent_again(
    sender, monkeypatch, order, resets, timeout
):
    monkeypatch.setattr(syslog, "_IDLE_SECONDS", 60)
    with SyslogServer(resets=resets) as server:
        server.script += [order] * 20
        for _ in range(10):  # its close can come before or after the lines
            attempt = await sender({"syslog": {"address": server.address, "timeout": timeout}})
            assert (attempt.outcome, attempt.result.delivered) == (RETRIED, [])


async def test_a_server_that_ends_every_connection_with_a_reset_gets_each_line_once(
    sender, monkeypatch
):
    monkeypatch.setattr(syslog, "_IDLE_SECONDS", 0.01)
    with SyslogServer(resets=True) as server:
        sink = sender.make({"syslog": {"address": server.address, "timeout": "5m"}})
        for _ in range(3):
            assert (await sender.through(sink, sender.record())).outcome == DELIVERED
    assert len(server.lines) == 3


async def test_a_closed_tcp_port_is_retried(sender):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistened.getsockname()[1]}"
        attempt = await sender({"syslog": {"address": address}})
    assert (attempt.outcome, "ConnectionRefusedError" in attempt.error) == (RETRIED, True)


async def test_a_closed_udp_port_is_retried(sender, monkeypatch):
    monkeypatch.setattr(syslog, "_REFUSAL_SECONDS", 60)
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        deaf.connect(deaf.getsockname())  # so it refuses every other sender
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        attempt = await sender({"syslog": {"network": "udp", "address": address}})
    assert (attempt.outcome, "ConnectionRefusedError" in attempt.error) == (RETRIED, True)


async def test_an_address_that_the_policy_refuses_is_not_dialled(sender, server, monkeypatch):
    assert AddressClass.LINK_LOCAL in syslog.SyslogSink.policy.refuse
    monkeypatch.setattr(syslog.SyslogSink, "policy", Policy(frozenset({AddressClass.LOOPBACK})))
    attempt = await sender({"syslog": {"address": server.address}})
    assert (attempt.outcome, server.lines) == (PAUSED, [])
