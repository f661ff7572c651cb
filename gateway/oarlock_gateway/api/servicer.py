"""The RPCs of GatewayService: each checks its request, and hides what the caller may not see."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import cached_property
from typing import TYPE_CHECKING

import grpc
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from oarlock.errors import InvalidInput, one_line
from oarlock.host.installation import LEADER_TRAILER
from oarlock.host.tracing import parent_from
from oarlock.keys import Key, Kind
from oarlock.rpc.access import Caller, current_caller
from oarlock.rpc.handlers import Call, RpcError
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1 import plan_pb2
from oarlock_gateway.api import attention, reading, reports
from oarlock_gateway.api.feed import Feed
from oarlock_gateway.api.write_feed import WriteFeed
from oarlock_gateway.cache.cache import CacheReadError
from oarlock_gateway.cache.shared_watch import WatchOptions
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.dispatcher import Dispatcher
from oarlock_gateway.gateway import Gateway

if TYPE_CHECKING:
    from oarlock_gateway.plan.planner import Planner


class GatewayServicer:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    @cached_property
    def _planner(self) -> "Planner":
        """Its imports take 3 MiB, which a gateway that never plans does without."""
        from oarlock_gateway.plan.planner import Planner

        return Planner(self._gateway)

    async def Trigger(self, request: pb.TriggerRequest, call: Call) -> pb.TriggerResponse:
        caller = current_caller()
        dispatcher, key = await self._resolve_key(request.controller, request.key)
        parent = parent_from(call.invocation_metadata())
        cause = Cause(Source.TRIGGER, f"triggered by {caller.name}", parent=parent)
        if request.dry_run:
            result = await dispatcher.preview(key, cause)
        else:
            result = await dispatcher.trigger(key, cause)
        response = pb.TriggerResponse(result=result)
        await caller.hide_unreadable(response.result)
        return response

    async def Enqueue(self, request: pb.EnqueueRequest, call: Call) -> pb.EnqueueResponse:
        dispatcher, key = await self._resolve_key(request.controller, request.key)
        reason = one_line(request.reason, 200) or f"enqueued by {current_caller().name}"
        cause = Cause(Source.REQUEST, reason, parent=parent_from(call.invocation_metadata()))
        dispatcher.enqueue(key, cause, max(0, request.after.ToNanoseconds() / 1e9))
        return pb.EnqueueResponse()

    async def Inspect(self, request: pb.InspectRequest, call: Call) -> pb.InspectResponse:
        caller = current_caller()
        dispatcher, key = await self._resolve_key(request.controller, request.key)
        response = reports.inspect(dispatcher, key)
        response.attention.extend(await attention.of_key(dispatcher, key, caller))
        for index, query in reversed(list(enumerate(response.dependencies))):
            if not await caller.may_know(Kind.parse(query.kind), query.namespace):
                del response.dependencies[index]
        for run in response.runs:
            await _hide_unreadable_in_run(caller, run)
        return response

    async def Related(self, request: pb.RelatedRequest, call: Call) -> pb.RelatedResponse:
        caller, obj = current_caller(), Key.parse(request.object)
        await caller.require_key(obj)
        self._require_leading()
        response = reports.related(self._gateway, obj)
        for index, relation in reversed(list(enumerate(response.relations))):
            if not await caller.may_see(relation.key):
                del response.relations[index]
        return response

    async def Plan(
        self, request: plan_pb2.PlanRequest, call: Call
    ) -> AsyncIterator[plan_pb2.PlanResponse]:
        caller = current_caller()
        inputs = await self._planner.check(request, caller)
        self._require_leading()
        async with aclosing(self._planner.stream(inputs, request.namespace, caller)) as responses:
            async for response in responses:
                yield response

    async def Overview(self, request: pb.OverviewRequest, call: Call) -> pb.OverviewResponse:
        caller, response = current_caller(), reports.overview(self._gateway)
        dispatchers = dict(self._gateway.dispatchers)  # one may leave during a review
        for watch in response.watches:
            if not await caller.may_read(Kind.parse(watch.kind), ""):
                watch.objects = watch.unreadable = 0
            await _hide_unreadable_notes(caller, watch.unreadable_objects)
        for status in response.controllers:
            for notes in (status.failing_keys, status.paused_keys, status.throttled_keys):
                await _hide_unreadable_notes(caller, notes)
            dispatcher = dispatchers[status.name]
            await attention.add_to(status, dispatcher, request.attention_namespace, caller)
        return response

    def Read(self, request: pb.ReadRequest, call: Call) -> AsyncIterator[pb.ReadResponse]:
        gateway = self._gateway
        return reading.read(gateway.cache, gateway.open_runs, current_caller(), request.queries)

    async def Watch(self, request: pb.WatchRequest, call: Call) -> AsyncIterator[pb.WatchResponse]:
        kind, gateway = Kind.parse(request.kind), self._gateway
        await current_caller().require_read(kind, request.namespace)
        try:
            options = WatchOptions(not request.metadata_only, owners=request.attributed)
            watch = gateway.cache.watch(kind, options, request.namespace)
            feed = Feed(watch, request, gateway.settings.namespaces)
            watch.users.add(feed)
            try:
                async for response in feed.responses():
                    # A feed can outlast a permission, or begin before its kind is served.
                    await current_caller().require_read(kind, request.namespace)
                    yield response
            finally:
                watch.users.discard(feed)
        except CacheReadError as error:
            forbidden = error.state == pb.ANSWER_STATE_FORBIDDEN
            code = grpc.StatusCode.PERMISSION_DENIED if forbidden else grpc.StatusCode.UNAVAILABLE
            raise RpcError(code, str(error)) from None

    async def FollowWrites(
        self, request: pb.FollowWritesRequest, call: Call
    ) -> AsyncIterator[pb.FollowWritesResponse]:
        await current_caller().require("watch", "", "")
        self._require_leading()
        async with aclosing(WriteFeed(self._gateway, request.after).responses()) as responses:
            async for response in responses:
                await current_caller().require("watch", "", "")  # a feed can outlast a permission
                yield response

    async def _resolve_key(self, controller: str, text: str) -> tuple[Dispatcher, Key]:
        """The controller's dispatcher and the key to run, if the caller may ask about it here."""
        dispatchers = self._gateway.dispatchers
        if controller not in dispatchers:
            known = ", ".join(sorted(dispatchers)) or "none"
            raise RpcError(
                grpc.StatusCode.NOT_FOUND,
                f"unknown controller {controller[:80]!r}; this gateway knows: {known}",
            )
        dispatcher = dispatchers[controller]
        main_kind = dispatcher.description.main_kind if dispatcher.description else None
        try:
            key = Key.parse(text, main_kind)
        except InvalidInput:
            if main_kind or text.count("/") != 1:
                raise
            # `namespace/name` needs the main kind, which no replica has told us yet.
            raise RpcError(grpc.StatusCode.UNAVAILABLE, dispatcher.down_message) from None
        if not self._gateway.settings.covers(key.namespace):
            raise RpcError(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"the namespace {key.namespace} is outside the gateway's setting `namespaces`",
            )
        await current_caller().require_key(key)
        if (target := dispatcher.scheduler.root_keys.expand(key)) != key:
            await current_caller().require_key(target)
        self._require_leading()
        return dispatcher, target

    def _require_leading(self) -> None:
        if self._gateway.leading:
            return
        elector = self._gateway.elector
        if elector.leader in ("", elector.identity):
            raise RpcError(grpc.StatusCode.UNAVAILABLE, "no gateway leads yet")
        address = elector.leader_address
        raise RpcError(
            grpc.StatusCode.FAILED_PRECONDITION,
            f"this gateway is a standby; the leader is {elector.leader} at {address}",
            {LEADER_TRAILER: ascii(address)[1:-1]},  # a header takes only printable ASCII
        )


async def _hide_unreadable_notes(
    caller: Caller, notes: RepeatedCompositeFieldContainer[pb.KeyNote]
) -> None:
    for index, note in reversed(list(enumerate(notes))):
        if not await caller.may_see(note.key):
            del notes[index]


async def _hide_unreadable_in_run(caller: Caller, run: pb.Run) -> None:
    await caller.hide_unreadable(run.result)
    if run.cause_object and not await caller.may_see(run.cause_object):
        run.cause, run.cause_object = "an object that you may not read changed", ""
