"""ControllerService, for any Controller."""

import hashlib
from typing import Any

from opentelemetry.context import Context as TraceContext

from oarlock.attention import bounded, with_defaults
from oarlock.cluster.readers import GatewayCache
from oarlock.controller import Controller
from oarlock.errors import InvalidInput
from oarlock.host import liveness
from oarlock.host.tracing import parent_from
from oarlock.recording.capture import Capture
from oarlock.roots import PROTOCOL_VERSION, Reads
from oarlock.rpc.access import Caller, current_caller
from oarlock.rpc.handlers import Call
from oarlock.runtime.runner import Runner
from oarlock.settings import ServiceSettings
from oarlock.v1 import controller_pb2 as pb

_PER_REPLICA = {"address", "probe-address", "admission-address", "kubeconfig", "gateway"}


class ControllerServicer:
    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        self._service = controller.service
        self._settings: ServiceSettings = controller.settings
        self._runner = Runner(controller)
        shown = self._settings.shown()
        self._shared_settings = repr(
            [item for item in shown.items() if item[0] not in _PER_REPLICA]
        )

    def not_ready(self) -> str:
        return self._service.not_ready() or self._controller.not_ready()

    async def Reconcile(self, request: pb.ReconcileRequest, call: Call) -> pb.ReconcileResponse:
        key = self._runner.parse(request.key, in_plan=request.dispatch.plan)
        caller = current_caller()
        dispatch = request.dispatch if request.HasField("dispatch") else None
        if dispatch and request.record:
            raise InvalidInput("`record` cannot go with `dispatch`: call the service directly")
        if dispatch:
            await caller.require_gateway(self._controller.name)
        else:
            await caller.require_key(key)
        parent = parent_from(call.invocation_metadata())
        capture = Capture(self._controller) if request.record else None
        dry_run = request.dry_run or request.record
        response = await self._runner.run(key, dry_run, parent, dispatch, capture=capture)
        if capture:
            response.recording.CopyFrom(await capture.finish(caller, response.summary))
        if not dispatch:
            await caller.hide_unreadable(response)
        return response

    async def reconcile_from_stream(
        self, request: pb.ReconcileRequest, parent: TraceContext, cache: GatewayCache
    ) -> pb.ReconcileResponse:
        await current_caller().require_gateway(self._controller.name)
        key = self._runner.parse(request.key, in_plan=request.dispatch.plan)
        return await self._runner.run(key, request.dry_run, parent, request.dispatch, cache)

    async def Status(self, request: pb.StatusRequest, call: Call) -> pb.StatusResponse:
        service, caller = self._service, current_caller()
        not_ready = self.not_ready()
        response = pb.StatusResponse(
            name=self._controller.name,
            version=self._controller.version,
            ready=not not_ready,
            observing_reason=service.observing_reason,
        )
        if request.key:
            key = self._runner.parse(request.key)
            await caller.require_key(key)
            response.key_status = await self._runner.explain(key)
        # The rest speaks of the whole service, so of every namespace.
        if await caller.may("inspect", self._controller.name, ""):
            response.not_ready_reason = not_ready
            response.attention.extend(await self._attention_for(caller))
            if request.brief:
                return response
            response.settings.update(self._settings.shown())
            response.details.update(await self._controller.details())
            if problems := liveness.problems():
                response.details["problems"] = "; ".join(problems)
            response.counters.update(
                service.counters,
                writes=service.write_sender.count,
                events_dropped=service.events.dropped,
            )
            if (last_error := self._runner.last_error) and await caller.may_see(last_error.key):
                response.last_error.CopyFrom(last_error)
        return response

    async def Describe(self, request: pb.DescribeRequest, call: Call) -> pb.DescribeResponse:
        controller, settings = self._controller, self._settings
        uses = {root.kind: Reads(root.kind) for root in controller.roots}
        uses |= {use.kind: use for use in controller.reads}
        in_force = self._shared_settings + self._service.observing_reason
        response = pb.DescribeResponse(
            protocol_version=PROTOCOL_VERSION,
            name=controller.name,
            version=controller.version,
            main_kind=str(controller.main_kind),
            roots=[root.to_proto() for root in controller.roots],
            reads=[
                pb.KindUse(
                    kind=str(use.kind), version=use.kind.version, metadata_only=use.metadata_only
                )
                for use in uses.values()
            ],
            field_managers=controller.field_managers,
            concurrency=settings.concurrency,
            retry_limit=controller.retry_limit,
            dispatch_stream=True,
            journal=True,
            plan=True,
            plan_roots=[root.to_proto() for root in controller.plan_roots],
            settings_digest=hashlib.sha256(in_force.encode()).hexdigest()[:16],
        )
        response.timeout.FromTimedelta(settings.reconcile_timeout)
        if settings.resync_period:
            response.resync_period.FromTimedelta(settings.resync_period)
        return response

    async def _attention_for(self, caller: Caller) -> list[pb.Attention]:
        now = self._service.clock()
        items = [
            item
            for item in await self._controller.needs_attention()
            if item.is_due(now)
            and (isinstance(item.about, str) or await caller.may_see(str(item.about)))
        ]
        return [with_defaults(item).to_proto() for item in bounded(items)]
