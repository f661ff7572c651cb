"""A gRPC server with health, reflection, probes and a graceful end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from oarlock.errors import InvalidInput, OarlockError
from oarlock.host.changing_files import ChangingFiles
from oarlock.host.http import bind, listening, probes
from oarlock.host.tasks import Tasks
from oarlock.kube import Kube
from oarlock.rpc import options
from oarlock.rpc.access import Reviewer
from oarlock.rpc.handlers import Api, Call, Handlers, abort, authorization
from oarlock.settings import Settings, is_loopback

_SERVING = health_pb2.HealthCheckResponse.SERVING
_NOT_SERVING = health_pb2.HealthCheckResponse.NOT_SERVING


class Server:
    """The listening address decides on security, never the peer's: forwarded ports look local."""

    def __init__(self, settings: Settings, kube: Kube, controller: str = "") -> None:
        self._settings = settings
        self._reviewer: Reviewer | None = None
        self._credentials: grpc.ServerCredentials | None = None
        if not (settings.insecure or is_loopback(settings.address)):
            if not settings.tls_dir:
                raise InvalidInput(
                    f"{settings.address} is not loopback, so it needs TLS: "
                    "set --tls-dir, or --insecure to let anyone in"
                )
            self._reviewer = Reviewer(kube)
            self._credentials = _rotating_credentials(settings.tls_dir)
        self._handlers = Handlers(self._reviewer, controller)
        self._health = health.aio.HealthServicer()
        # gRPC would not say why it cannot listen.
        bind(settings.address, "address").close()

    @asynccontextmanager
    async def serving(
        self,
        apis: Sequence[Api],
        not_ready: Callable[[], str],
        after_calls: Callable[[], Awaitable[None]] | None = None,
    ) -> AsyncIterator[None]:
        """Serve for the length of the block; then turn NOT_SERVING, and drain.

        after_calls: runs once the calls in hand have ended, while the APIs' last streams go on.
        """

        def why_not() -> str:
            return "shutting down" if self._handlers.draining else not_ready()

        interceptors = [_Authenticate(self._reviewer)] if self._reviewer else None
        server = grpc.aio.server(options=options.SERVER, interceptors=interceptors)
        names = [api.descriptor.full_name for api in apis]
        for name, api in zip(names, apis, strict=True):
            handler = grpc.method_handlers_generic_handler(name, self._handlers.of(api))
            server.add_generic_rpc_handlers([handler])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        self._listen(server)
        async with AsyncExitStack() as stack:
            tasks = Tasks()
            stack.push_async_callback(tasks.close)
            tasks.keep_running(
                lambda: _report_health(self._health, ["", *names], why_not), "gRPC health"
            )
            await server.start()
            stack.push_async_callback(server.stop, None)
            if address := self._settings.probe_address:
                await stack.enter_async_context(
                    listening(probes(why_not), address, "probe-address")
                )
            yield
            await self.announce_shutdown()
            self._handlers.drain()
            grace = self._settings.shutdown_grace.total_seconds()
            stopped = tasks.spawn(server.stop(grace), "gRPC shutdown")
            if after_calls:
                await self._handlers.wait_for_calls(grace)
                await after_calls()
            await stopped

    async def announce_shutdown(self) -> None:
        """Turn NOT_SERVING for good, while still taking calls."""
        await self._health.enter_graceful_shutdown()

    def _listen(self, server: grpc.aio.Server) -> None:
        address = self._settings.address
        try:
            if self._credentials:
                server.add_secure_port(address, self._credentials)
            else:
                server.add_insecure_port(address)
        except RuntimeError:
            bind(address, "address").close()
            raise InvalidInput(f"cannot serve on {address}: check the files in tls-dir") from None


async def _report_health(checks: Any, names: Sequence[str], not_ready: Callable[[], str]) -> None:
    reported = None
    while True:
        status = _NOT_SERVING if not_ready() else _SERVING
        if status != reported:
            for name in names:
                await checks.set(name, status)
            reported = status
        await asyncio.sleep(1 if status == _SERVING else 0.05)


def _rotating_credentials(directory: Path) -> grpc.ServerCredentials:
    files = ChangingFiles(directory / "tls.key", directory / "tls.crt")
    served = files.read()

    def configuration() -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(served[0], served[1])])

    def fetch() -> grpc.ServerCertificateConfiguration | None:
        nonlocal served
        if files.read() == served:
            return None
        served = files.read()
        return configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), fetch)  # type: ignore[arg-type]


class _Authenticate(grpc.aio.ServerInterceptor):
    """Keeps strangers from health and reflection too."""

    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        try:
            await self._reviewer.authenticate(
                authorization(handler_call_details.invocation_metadata)
            )
        except OarlockError as error:
            refusal = error

            async def refuse(_: object, call: Call) -> None:
                await abort(call, refusal)

            return grpc.stream_stream_rpc_method_handler(refuse)
        return await continuation(handler_call_details)
