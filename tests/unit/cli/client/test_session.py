"""Which gateways a call is sent to, when the first one fails."""

import asyncio
import contextlib

import grpc
import pytest

from oarlock.host.installation import LEADER_TRAILER
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1 import gateway_pb2_grpc
from oarlock_cli.client.session import Session
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions

READ = (pb.InspectRequest(), pb.InspectResponse)
DRY_RUN = (pb.TriggerRequest(dry_run=True), pb.TriggerResponse)
WRITE = (pb.TriggerRequest(), pb.TriggerResponse)


class Gateway(gateway_pb2_grpc.GatewayServiceServicer):
    def __init__(self):
        self.calls, self.leader, self.fails = 0, None, False
        self.is_asked, self.may_answer = asyncio.Event(), asyncio.Event()
        self.may_answer.set()
        self.server = grpc.aio.server()
        gateway_pb2_grpc.add_GatewayServiceServicer_to_server(self, self.server)
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"

    async def Inspect(self, _, context):
        await self._take(context)
        return pb.InspectResponse()

    async def Trigger(self, _, context):
        await self._take(context)
        return pb.TriggerResponse()

    async def _take(self, context):
        if self.leader:
            trailers = ((LEADER_TRAILER, self.leader.address),)
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, "a standby", trailers)
        self.calls += 1
        self.is_asked.set()
        await self.may_answer.wait()
        if self.fails:
            await context.abort(grpc.StatusCode.UNAVAILABLE, "Socket closed")


@contextlib.asynccontextmanager
async def two_gateways(**options):
    first, second = Gateway(), Gateway()
    async with contextlib.AsyncExitStack() as stack:
        for gateway in (first, second):
            await gateway.server.start()
            stack.push_async_callback(gateway.server.stop, None)
        session = Session(ClientOptions(gateway=f"{first.address},{second.address}", **options))
        yield await stack.enter_async_context(session), first, second


async def lose_during(call, session, gateway):
    gateway.may_answer.clear()
    asking = asyncio.create_task(session.ask_gateway(*call))
    await gateway.is_asked.wait()
    await gateway.server.stop(None)
    await asking


@pytest.mark.parametrize("call", [READ, DRY_RUN], ids=["read", "dry run"])
async def test_a_read_that_loses_its_gateway_is_sent_to_the_next(call):
    async with two_gateways() as (session, first, second):
        await lose_during(call, session, first)
    assert (first.calls, second.calls) == (1, 1)


async def test_a_write_that_loses_its_gateway_is_not_sent_again():
    async with two_gateways() as (session, first, second):
        with pytest.raises(NoAnswer):
            await lose_during(WRITE, session, first)
    assert (first.calls, second.calls) == (1, 0)


async def test_unavailable_is_not_taken_for_a_refusal_of_a_write():
    """For a moment, a broken connection gives this status while its channel still seems ready."""
    async with two_gateways() as (session, first, second):
        first.fails = True
        with pytest.raises(NoAnswer, match="Socket closed"):
            await session.ask_gateway(*WRITE)
    assert (first.calls, second.calls) == (1, 0)


@pytest.mark.slow
async def test_a_slow_write_does_not_come_back_by_way_of_the_standby():
    async with two_gateways(timeout="3s") as (session, leader, standby):
        standby.leader = leader
        leader.may_answer.clear()
        with pytest.raises(NoAnswer, match="no answer from the gateway"):
            await session.ask_gateway(*WRITE)
    assert leader.calls == 1


async def test_a_write_goes_past_a_gateway_that_is_down():
    async with two_gateways() as (session, first, second):
        await first.server.stop(None)
        await session.ask_gateway(*WRITE)
    assert (first.calls, second.calls) == (0, 1)


async def test_a_write_goes_past_a_standby():
    async with two_gateways() as (session, standby, leader):
        standby.leader = leader
        await session.ask_gateway(*WRITE)
    assert leader.calls == 1


async def test_a_cancelled_call_leaves_the_others_on_its_connection_alone():
    async with two_gateways() as (session, first, second):
        first.may_answer.clear()
        calls = []
        for namespace in ("shop", "bank"):
            first.is_asked.clear()
            calls.append(asyncio.create_task(session.in_namespace(namespace).ask_gateway(*READ)))
            await first.is_asked.wait()
        calls[0].cancel()
        await asyncio.wait(calls[:1])
        first.may_answer.set()
        await calls[1]
    assert (first.calls, second.calls) == (2, 0)
