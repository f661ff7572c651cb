"""Syslog over TCP or UDP, with one line of JSON for each record."""

import asyncio
import contextlib
import dataclasses
import errno
import fcntl
import os
import socket
import sys
import termios
from collections.abc import Sequence

import msgspec

from oarlock.errors import describe
from oarlock.outbound import EgressDenied, Policy
from oarlock.times import Clock, format_duration, format_time
from oarlock_observer.routing.sink_keys.telemetry import SyslogConfig
from oarlock_observer.sinks.base import SendResult, Sink, SinkUnavailable, render_each
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.sinks.text import shorten

_LOCAL0, _WARNING, _INFO = 16 << 3, 4, 6
_SHORTEST_MESSAGE = 100
_USUAL_MAX_SIZE = 8000
"""rsyslog takes 8,096 bytes unless it is told otherwise."""
_LARGEST_DATAGRAM = 65_507
_DATAGRAMS_AT_ONCE = 50
"""More could overflow the server's buffer."""
_REFUSAL_SECONDS = 0.05
"""How long to wait for word that nothing listens on a UDP port."""
_IDLE_SECONDS = 0.25
"""A server that leaves an empty TCP connection open for this long is waiting for lines."""
_FAMILIES = {"4": socket.AF_INET, "6": socket.AF_INET6}


class SyslogSink(Sink):
    policy = Policy()

    def __init__(self, config: SyslogConfig, clock: Clock, options: SinkOptions) -> None:
        super().__init__(options)
        self._config = config
        self._hostname = socket.gethostname()
        self._is_udp = config.network.startswith("udp")
        # The exporter sends a line of any size, and its server may be set up for that.
        self._max_size = config.max_size or (sys.maxsize if options.compatible else _USUAL_MAX_SIZE)
        if self._is_udp:
            self.batch_size = _DATAGRAMS_AT_ONCE
            self._max_size = min(self._max_size, _LARGEST_DATAGRAM)

    def preview(self, item: Outgoing) -> str:
        return self._line(item).decode().rstrip()

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        lines = {}
        # Each attempt to make a line fit renders it anew.
        for item, line in await asyncio.to_thread(render_each, items, self._line, result):
            if len(line) > self._max_size:
                limit = f"the limit is {self._max_size} (see maxSize)"
                result.refused[item.seq] = f"its line has {len(line)} bytes, and {limit}"
            else:
                lines[item.seq] = line
        if lines:
            await self._transmit(list(lines.values()))
            result.delivered += lines

    def _line(self, item: Outgoing) -> bytes:
        """A server reads the rest of a long line as a message of its own, so it must fit."""
        line, record = self._format(item), item.record
        while len(line) > self._max_size and len(record.message) > _SHORTEST_MESSAGE:
            message = shorten(record.message, len(record.message) * 3 // 4)
            record = msgspec.structs.replace(record, message=message)
            line = self._format(dataclasses.replace(item, record=record))
        return line

    def _format(self, item: Outgoing) -> bytes:
        record, tag, pid = item.record, self._config.tag or "oarlock", os.getpid()
        if self.options.compatible:  # as Go's log/syslog writes it, with no severity
            time = format_time(record.observed_time)
            header = f"<{_LOCAL0}>{time} {self._hostname} {tag}[{pid}]: "
        else:
            priority = _LOCAL0 + (_WARNING if record.type == "Warning" else _INFO)
            time = format_time(record.time, micro=True)
            header = f"<{priority}>1 {time} {self._hostname} {tag} {pid} - - "
        # If a server does split a line, no part of it can begin with a priority.
        return (header + item.line(self._config).replace("<", r"\u003c") + "\n").encode()

    async def _transmit(self, lines: Sequence[bytes]) -> None:
        address, timeout = self._config.address, self._config.timeout
        try:
            async with asyncio.timeout(timeout.total_seconds()):
                await (self._send_datagrams if self._is_udp else self._send_stream)(lines)
        except TimeoutError:
            problem = f"it has not taken the lines within {format_duration(timeout)}"
            raise SinkUnavailable(f"{address}: {problem}") from None
        except OSError as error:
            raise SinkUnavailable(f"{address}: {describe(error)}") from None
        except EgressDenied as error:
            raise SinkUnavailable(f"{address}: {error}", paused=True) from None

    async def _send_datagrams(self, lines: Sequence[bytes]) -> None:
        with await self._connect() as connection:
            for line in lines:
                await asyncio.get_running_loop().sock_sendall(connection, line)
            await _stays_silent(connection, _REFUSAL_SECONDS)

    async def _send_stream(self, lines: Sequence[bytes]) -> None:
        """Syslog has no acknowledgement, but a server that closes in good order has read it all."""
        with await self._connect() as connection:
            await asyncio.get_running_loop().sock_sendall(connection, b"".join(lines))
            if await _ends_with_reset(connection) and not await self._always_resets():
                raise _closed_early()

    async def _always_resets(self) -> bool:
        """As Fluentd does, even with nothing left unread. Its reset then means no failure."""
        with await self._connect() as empty:
            return await _stays_silent(empty, _IDLE_SECONDS) and await _ends_with_reset(empty)

    async def _connect(self) -> socket.socket:
        """To the first address that accepts. Each is checked, as an HTTP sink's is."""
        loop = asyncio.get_running_loop()
        host, _, port = self._config.address.rpartition(":")
        kind = socket.SOCK_DGRAM if self._is_udp else socket.SOCK_STREAM
        wanted = _FAMILIES.get(self._config.network[-1], socket.AF_UNSPEC)
        found = await loop.getaddrinfo(host.strip("[]"), port, family=wanted, type=kind)
        # Any address accepts UDP, and more servers listen on IPv4.
        for family, *_, address in sorted(found, key=lambda each: each[0]):
            self.policy.check_address(host, int(port), str(address[0]))
            with contextlib.ExitStack() as cleanup:
                try:
                    connection = cleanup.enter_context(socket.socket(family, kind))
                    connection.setblocking(False)
                    await loop.sock_connect(connection, address)
                except OSError as error:
                    failure = error
                else:
                    cleanup.pop_all()
                    return connection
        raise failure


async def _stays_silent(connection: socket.socket, seconds: float) -> bool:
    """Raises OSError if the server refuses or resets the connection meanwhile."""
    try:
        async with asyncio.timeout(seconds):
            await asyncio.get_running_loop().sock_recv(connection, 1)
    except TimeoutError:
        return True
    return False


async def _ends_with_reset(connection: socket.socket) -> bool:
    """Close this side, and wait for the server to close its own."""
    connection.shutdown(socket.SHUT_WR)
    try:
        while await asyncio.get_running_loop().sock_recv(connection, 4096):
            pass
    except ConnectionResetError:
        return True
    # A balancer with no backend can close in good order before the lines arrive.
    if _unacknowledged(connection) or connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise _closed_early()
    return False


def _closed_early() -> OSError:
    return OSError(errno.ECONNRESET, "the server closed before it had read the lines")


def _unacknowledged(connection: socket.socket) -> bool:
    """Only Linux can tell."""
    return sys.platform == "linux" and any(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)))
