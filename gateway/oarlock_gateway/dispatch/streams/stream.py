"""The gateway's end of the stream to one replica."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import grpc

from oarlock.host.logs import log
from oarlock.host.tasks import Tasks, first_to_end
from oarlock.rpc.channels import Peer, rpc_message
from oarlock.rpc.handlers import RpcError
from oarlock.rpc.outbox import Outbox
from oarlock.util.time_slices import TimeSlice
from oarlock.v1 import dispatch_pb2 as pb
from oarlock.v1.dispatch_pb2_grpc import DispatchServiceStub
from oarlock.v1.gateway_pb2 import Answer, Query
from oarlock_gateway.dispatch.streams.grants import ReadGrants

_Call = grpc.aio.StreamStreamCall[pb.StreamRequest, pb.StreamResponse]
_CODES = {code.value[0]: code for code in grpc.StatusCode}


class _Run(NamedTuple):
    result: asyncio.Future[pb.StreamResult]
    answer: Callable[[Query], Answer | None]


class DispatchStream:
    """Once it has ended it is of no more use, and the next run opens another."""

    def __init__(self, peer: Peer, tasks: Tasks) -> None:
        self.grants = ReadGrants()
        self.ended = False
        self._peer = peer
        self._authorization = peer.authorization()
        self._outbox = Outbox(pb.StreamRequest)
        self._runs: dict[str, _Run] = {}
        self._task = tasks.spawn(self._serve(), f"stream to {peer.address}")

    async def run(
        self, run: pb.StreamRun, answer: Callable[[Query], Answer | None], seconds: float
    ) -> pb.StreamResult:
        """Raises RpcError where a call would fail. `answer` returns None to redirect a read."""
        run_id = run.request.dispatch.run_id
        message = self._outbox.message(run.ByteSize())
        message.runs.append(run)
        if (authorization := self._peer.authorization()) != self._authorization:
            message.authorization = self._authorization = authorization
        loop = asyncio.get_running_loop()
        pending: asyncio.Future[pb.StreamResult] = loop.create_future()
        self._runs[run_id] = _Run(pending, answer)
        deadline = loop.call_later(seconds, _fail, pending, grpc.StatusCode.DEADLINE_EXCEEDED, "")
        try:
            result = await pending
        except BaseException:
            self._outbox.message().cancelled_runs.append(run_id)
            raise
        finally:
            deadline.cancel()
            del self._runs[run_id]
        if result.error_code:
            code = _CODES.get(result.error_code, grpc.StatusCode.UNKNOWN)
            raise RpcError(code, f"{code.name}: {result.error_message[:500]}")
        return result

    async def close(self, grace: float) -> None:
        """End it once its runs have, or after `grace` seconds."""
        if self._runs:
            await asyncio.wait([run.result for run in self._runs.values()], timeout=grace)
        self._task.cancel()

    async def _serve(self) -> None:
        problem = "the stream has ended"
        try:
            call = self._peer.stub(DispatchServiceStub).Stream(metadata=self._peer.metadata())
            try:
                await first_to_end(self._receive(call), self._send(call))
            finally:
                call.cancel()
        except grpc.aio.AioRpcError as error:
            problem = rpc_message(error)
        finally:
            self.ended = True
            # Whatever its code, the end of a stream is the replica's failure and no one key's.
            for run in self._runs.values():
                _fail(run.result, grpc.StatusCode.UNAVAILABLE, problem)

    async def _send(self, call: _Call) -> None:
        try:
            await self._outbox.send(call.write)
        except (asyncio.InvalidStateError, grpc.aio.AioRpcError):
            # The call has ended. Results may still be unread, and the reader learns the cause.
            await asyncio.Event().wait()

    async def _receive(self, call: _Call) -> None:
        while isinstance(message := await call.read(), pb.StreamResponse):
            time_slice = TimeSlice()
            for read in message.reads:
                self._answer(read)
                if time_slice.is_over():
                    await time_slice.give_way()
            for result in message.results:
                run = self._runs.get(result.run_id)
                if run and not run.result.done():
                    run.result.set_result(result)

    def _answer(self, read: pb.StreamRead) -> None:
        run = self._runs.get(read.query.run_id)
        try:
            answer = run.answer(read.query) if run else None
        except Exception as error:  # it must cost that one key, and not the stream
            log.error("read crashed", kind=read.query.kind, exc_info=error)
            answer = None
        if answer:
            answer.index = read.id
            self._outbox.message(answer.ByteSize()).answers.append(answer)
        else:
            self._outbox.message().redirected_reads.append(read.id)


def _fail(result: asyncio.Future[pb.StreamResult], code: grpc.StatusCode, problem: str) -> None:
    if not result.done():
        result.set_exception(RpcError(code, problem))
