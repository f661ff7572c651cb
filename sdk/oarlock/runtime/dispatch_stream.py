"""DispatchService: the replica's end of a gateway's stream."""

import asyncio

import grpc

from oarlock import limits
from oarlock.cluster.readers import GatewayCache
from oarlock.cluster.stream_reads import RunReads, StreamReads
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tasks import first_to_end
from oarlock.host.tracing import parent_from
from oarlock.rpc.access import CALLER, current_caller
from oarlock.rpc.handlers import Call, RpcError, authorization, shutting_down, status_code
from oarlock.rpc.outbox import Outbox
from oarlock.runtime.servicer import ControllerServicer
from oarlock.service import Service
from oarlock.v1 import dispatch_pb2 as pb
from oarlock.v1.controller_pb2 import ReconcileResponse

_LARGEST_RESPONSE = limits.RESPONSE_BYTES - limits.BATCH_BYTES
"""The gateway would end the whole stream for a message over its limit."""


class DispatchServicer:
    def __init__(self, servicer: ControllerServicer, service: Service) -> None:
        self._servicer = servicer
        self._service = service

    async def Stream(self, call: Call, stopping: asyncio.Event) -> None:
        await current_caller().require_gateway(self._service.name)
        await _Stream(call, stopping, self._servicer, self._service.gateways).serve()


class _Stream:
    def __init__(
        self,
        call: Call,
        stopping: asyncio.Event,
        servicer: ControllerServicer,
        gateways: GatewayCache,
    ) -> None:
        self._call = call
        self._stopping = stopping
        self._servicer = servicer
        self._authorization = authorization(call.invocation_metadata())
        self._outbox = Outbox(pb.StreamResponse)
        self._reads = StreamReads(self._outbox, gateways)
        self._runs: dict[str, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        draining = asyncio.create_task(self._drain())
        try:
            await first_to_end(self._receive(), self._outbox.send(self._call.write))
        finally:
            self._reads.close()
            unfinished = [draining, *self._runs.values()]
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished)

    async def _receive(self) -> None:
        while isinstance(message := await self._call.read(), pb.StreamRequest):
            self._authorization = message.authorization or self._authorization
            for answer in message.answers:
                self._reads.answer(answer.index, answer)
            for read_id in message.redirected_reads:
                self._reads.answer(read_id, None)
            for run in message.runs:
                self._begin(run)
            # Last, since a run can share a message with its own cancellation.
            for run_id in message.cancelled_runs:
                if task := self._runs.get(run_id):
                    task.cancel()

    async def _drain(self) -> None:
        await self._stopping.wait()
        while self._runs:
            await asyncio.wait(self._runs.values())
        self._outbox.close()

    def _begin(self, run: pb.StreamRun) -> None:
        run_id = run.request.dispatch.run_id
        task = self._runs[run_id] = asyncio.create_task(self._run(run, run_id))
        task.add_done_callback(lambda _: self._runs.pop(run_id, None))

    async def _run(self, run: pb.StreamRun, run_id: str) -> None:
        try:
            response, used = await self._reconcile(run)
        except Exception as error:
            if not isinstance(error, OarlockError):
                log.error("call crashed", exc_info=error)
            code = status_code(error).value[0]
            result = pb.StreamResult(run_id=run_id, error_code=code, error_message=describe(error))
        else:
            result = pb.StreamResult(run_id=run_id, response=response, used_reads_ahead=used)
        self._outbox.message(result.ByteSize()).results.append(result)

    async def _reconcile(self, run: pb.StreamRun) -> tuple[ReconcileResponse, list[int]]:
        if self._stopping.is_set():
            raise shutting_down()
        CALLER.set(await current_caller().renewed(self._authorization))
        parent = parent_from([("traceparent", run.traceparent), ("tracestate", run.tracestate)])
        reads = RunReads(run.reads_ahead, self._reads)
        try:
            response = await self._servicer.reconcile_from_stream(run.request, parent, reads)
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError("the controller awaited something that was cancelled") from error
        finally:
            reads.close()
        if (size := response.ByteSize()) > _LARGEST_RESPONSE:
            problem = f"a result of {size} bytes is over the limit of {_LARGEST_RESPONSE}"
            raise RpcError(grpc.StatusCode.RESOURCE_EXHAUSTED, problem)
        return response, reads.used
