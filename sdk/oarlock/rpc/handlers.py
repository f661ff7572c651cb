"""Turns a plain class into a gRPC service whose every method is guarded."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import grpc
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from oarlock.compat.imports import serve_old_names
from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.host.logs import log
from oarlock.rpc.access import CALLER, PermissionDenied, Reviewer, Unauthenticated

Call: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"


@dataclass(frozen=True)
class Api:
    """A service of a proto, and an object with an async method (or generator) for each RPC.

    Off loopback, an RPC marked NO_SIDE_EFFECTS needs the permission `inspect` and any other needs
    `trigger`, in the namespace that its `key`, `object` or `namespace` field names, else in all.
    A method that returns facts about objects must also ask `current_caller().require_read`.

    A method raises InvalidInput for INVALID_ARGUMENT, or RpcError for a code of its choice. Any
    other OarlockError is UNAVAILABLE.

    A method that streams both ways gets the call, to read and write, and an event that is set when
    the server begins to shut down.
    """

    descriptor: ServiceDescriptor
    implementation: object
    last_streams: Collection[str] = ()
    """The streaming methods that a shutdown does not cut off, since they end by themselves."""


class RpcError(OarlockError):
    """Ends a call with a status code of the method's choice."""

    def __init__(
        self, code: grpc.StatusCode, message: str, trailers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.trailers = tuple((trailers or {}).items())


def status_code(error: Exception) -> grpc.StatusCode:
    match error:
        case RpcError():
            return error.code
        case InvalidInput():
            return grpc.StatusCode.INVALID_ARGUMENT
        case Unauthenticated():
            return grpc.StatusCode.UNAUTHENTICATED
        case PermissionDenied():
            return grpc.StatusCode.PERMISSION_DENIED
        case OarlockError():
            return grpc.StatusCode.UNAVAILABLE
    return grpc.StatusCode.INTERNAL


async def abort(call: Call, error: Exception) -> NoReturn:
    if not isinstance(error, OarlockError):
        log.error("call crashed", exc_info=error)
    trailers = error.trailers if isinstance(error, RpcError) else ()
    await call.abort(status_code(error), describe(error), trailers)


class Handlers:
    def __init__(self, reviewer: Reviewer | None, controller: str) -> None:
        """`controller` is this process's, for requests that name none."""
        self._stopping = asyncio.Event()
        self._reviewer = reviewer
        self._controller = controller
        self._streams: set[asyncio.Timeout] = set()
        self._calls: set[asyncio.Task[Any] | None] = set()
        """The others that are in hand, but for the last streams."""

    @property
    def draining(self) -> bool:
        return self._stopping.is_set()

    def of(self, api: Api) -> dict[str, "grpc.RpcMethodHandler[Any, Any]"]:
        return {method.name: self._handler(method, api) for method in api.descriptor.methods}

    def drain(self) -> None:
        """Refuse new calls, and end streams, which would otherwise outlast any grace period."""
        self._stopping.set()
        for stream in self._streams:
            stream.reschedule(0)

    async def wait_for_calls(self, seconds: float) -> None:
        """After `drain`: until the calls in hand have ended, but no longer than this."""
        if calls := [task for task in self._calls if task]:
            await asyncio.wait(calls, timeout=seconds)

    def _handler(self, method: MethodDescriptor, api: Api) -> "grpc.RpcMethodHandler[Any, Any]":
        run = getattr(api.implementation, method.name)
        level = method.GetOptions().idempotency_level
        verb = "inspect" if level == descriptor_pb2.MethodOptions.NO_SIDE_EFFECTS else "trigger"
        parse = message_factory.GetMessageClass(method.input_type).FromString
        serialize = message_factory.GetMessageClass(method.output_type).SerializeToString
        if method.client_streaming:
            return grpc.stream_stream_rpc_method_handler(self._duplex(verb, run), parse, serialize)
        if method.server_streaming:
            stream = self._stream(verb, run, is_last=method.name in api.last_streams)
            return grpc.unary_stream_rpc_method_handler(stream, parse, serialize)
        return grpc.unary_unary_rpc_method_handler(self._unary(verb, run), parse, serialize)

    def _unary(self, verb: str, run: Callable[[Any, Call], Awaitable[Any]]) -> Any:
        async def handle(request: Any, call: Call) -> Any:
            self._calls.add(task := asyncio.current_task())
            try:
                await self._admit(verb, request, call)
                return await run(request, call)
            except Exception as error:
                await abort(call, error)
            finally:
                self._calls.discard(task)

        return handle

    def _stream(
        self, verb: str, run: Callable[[Any, Call], AsyncIterator[Any]], *, is_last: bool
    ) -> Any:
        async def handle(request: Any, call: Call) -> None:
            until_drain = asyncio.timeout(None)
            try:
                await self._admit(verb, request, call)
                responses: Any = run(request, call)
                async with until_drain, aclosing(responses):
                    if not is_last:
                        self._streams.add(until_drain)
                    try:
                        async for response in responses:
                            await call.write(response)
                    finally:
                        self._streams.discard(until_drain)
            except grpc.aio.BaseError:  # the caller has gone
                pass
            except Exception as error:
                await abort(call, shutting_down() if until_drain.expired() else error)

        return handle

    def _duplex(self, verb: str, run: Callable[[Call, asyncio.Event], Awaitable[None]]) -> Any:
        async def handle(_: object, call: Call) -> None:
            self._calls.add(task := asyncio.current_task())
            try:
                await self._admit(verb, None, call)
                await run(call, self._stopping)
            except grpc.aio.BaseError:  # the caller has gone
                pass
            except Exception as error:
                await abort(call, error)
            finally:
                self._calls.discard(task)

        return handle

    async def _admit(self, verb: str, request: Any, call: Call) -> None:
        if self.draining:
            raise shutting_down()
        if self._reviewer:
            caller = await self._reviewer.authenticate(authorization(call.invocation_metadata()))
            CALLER.set(caller)
            controller = self._controller or getattr(request, "controller", "")
            for namespace in _namespaces(request):
                await caller.require(verb, controller, namespace)


def authorization(metadata: Any) -> str | None:
    return next((value for name, value in metadata or () if name == "authorization"), None)


def shutting_down() -> RpcError:
    return RpcError(grpc.StatusCode.UNAVAILABLE, "the server is shutting down")


def _namespaces(request: Any) -> set[str]:
    """The namespaces that a request is about; "" stands for all."""
    if queries := getattr(request, "queries", ()):
        return {query.namespace for query in queries}
    if getattr(request, "inputs", ()):
        return set()  # they are inside a plan's objects, so the method must check them
    key = getattr(request, "key", "") or getattr(request, "object", "")
    return {key.partition("/")[0] if key else getattr(request, "namespace", "")}


serve_old_names(__name__)
