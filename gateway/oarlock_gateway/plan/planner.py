"""Admits plans, and streams each to its caller."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing

import grpc

from oarlock import limits
from oarlock.errors import InvalidInput, one_line
from oarlock.keys import is_namespace
from oarlock.rpc.access import Caller
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import plan_pb2 as pb
from oarlock_gateway.cache.cache import LOAD_SECONDS
from oarlock_gateway.gateway import Gateway
from oarlock_gateway.plan.effects import Send
from oarlock_gateway.plan.objects import inputs
from oarlock_gateway.plan.objects.inputs import Input
from oarlock_gateway.plan.objects.overlay import LimitMet
from oarlock_gateway.plan.plan import Plan

_UNSENT = 16
"""Messages that may wait for the caller. A slow one holds up its own plan, and nothing else."""


class Planner:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._running = 0

    async def check(self, request: pb.PlanRequest, caller: Caller) -> list[Input]:
        """The request's inputs, if it is well formed and the caller may ask."""
        if request.all == bool(request.inputs):
            raise InvalidInput("a plan needs either `inputs` or `all`, and not both")
        if request.namespace and not is_namespace(request.namespace):
            raise InvalidInput(f"{one_line(request.namespace, 80)!r} cannot be a namespace")
        if request.all and not self._gateway.settings.covers(request.namespace):
            raise RpcError(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"the namespace {request.namespace} is outside the gateway's setting `namespaces`",
            )
        given = await inputs.parse(request)
        named = {each.key.namespace for each in given if each.key.namespace}
        for namespace in sorted(named) or [request.namespace]:
            await caller.require("inspect", "", namespace)
        return given

    async def stream(
        self, given: Sequence[Input], namespace: str, caller: Caller
    ) -> AsyncGenerator[pb.PlanResponse, None]:
        """With no inputs it plans everything. Closing it cancels the plan and its runs."""
        unsent: asyncio.Queue[pb.PlanResponse | Exception] = asyncio.Queue(_UNSENT)

        async def work() -> None:
            try:
                end = await self._plan(given, namespace, caller, unsent.put)
            except Exception as error:
                await unsent.put(error)
            else:
                await unsent.put(pb.PlanResponse(end=end))

        # A task of its own, so that the time limit holds while the caller does not read.
        task = asyncio.create_task(work())
        try:
            while True:
                if isinstance(response := await unsent.get(), Exception):
                    raise response
                yield response
                if response.HasField("end"):
                    return
        finally:
            task.cancel()

    async def _plan(
        self, given: Sequence[Input], namespace: str, caller: Caller, send: Send
    ) -> pb.PlanEnd:
        if self._running >= limits.PLANS_AT_ONCE:
            raise RpcError(
                grpc.StatusCode.RESOURCE_EXHAUSTED,
                f"the gateway is at its limit of {limits.PLANS_AT_ONCE} plans at once: try again",
            )
        self._running += 1
        try:
            await asyncio.gather(*(w.wait_until_loaded(LOAD_SECONDS) for w in self._gateway.cache))
            with closing(Plan(self._gateway, caller, send, lambda: self._running)) as plan:
                return plan.end(await _limit_met_by(plan, given, namespace))
        finally:
            self._running -= 1


async def _limit_met_by(plan: Plan, given: Sequence[Input], namespace: str) -> str:
    """Run the plan. Returns the limit that cut it short, if one did."""
    try:
        async with asyncio.timeout(limits.PLAN_SECONDS) as deadline:
            if given:
                await plan.of_inputs(given, namespace or "default")
            else:
                await plan.of_everything(namespace)
    except LimitMet as limit:
        return str(limit)
    except TimeoutError:
        if not deadline.expired():
            raise
        return f"a plan may take at most {limits.PLAN_SECONDS} seconds"
    return ""
