"""When a connection is shared, and when it is closed."""

import asyncio
from unittest import mock

import grpc
import pytest

from oarlock_cli.client.connection import Connection, Server
from oarlock_cli.client.pool import IDLE_SECONDS, Pool

pytestmark = pytest.mark.looptime

SERVER = Server("127.0.0.1:1")


class Route:
    def __init__(self):
        self.open = []

    async def connect(self, _, stack):
        await asyncio.sleep(0.1)
        connection = Connection(mock.Mock(get_state=lambda: grpc.ChannelConnectivity.READY))
        self.open.append(connection)
        stack.callback(self.open.remove, connection)
        return connection


async def call(pool, route, seconds=0):
    async with pool.connection(route, SERVER) as connection:
        await asyncio.sleep(seconds)
        assert connection in route.open
        return connection


async def test_calls_share_a_connection_until_it_has_been_idle_for_long():
    pool, route = Pool(), Route()
    await asyncio.gather(call(pool, route), call(pool, route))
    (first,) = route.open
    assert await call(pool, route, 2 * IDLE_SECONDS) is first
    await asyncio.sleep(IDLE_SECONDS + 1)
    assert route.open == []
    assert await call(pool, route) is not first
    await pool.close()
    assert route.open == []


async def test_a_failed_connection_is_replaced_but_outlasts_its_calls():
    pool, route = Pool(), Route()
    first = await call(pool, route)
    slow = asyncio.create_task(call(pool, route, 10))
    await asyncio.sleep(1)
    first.channel.get_state = lambda: grpc.ChannelConnectivity.TRANSIENT_FAILURE
    second = await call(pool, route)
    assert await slow is first
    await asyncio.sleep(1)
    assert route.open == [second]
    await pool.close()
