"""A gateway with one service: the checkout's, or the release's beside it."""

import asyncio
import time
from dataclasses import dataclass

from oarlock.sandbox.options import GATEWAY
from oarlock.v1 import gateway_pb2 as pb
from tests.bench.run import Run, require, until
from tests.support import release

_POLL_SECONDS = 0.1
_EXPORT_SECONDS = 30
"""Spans wait for 5 s at most."""


@dataclass(frozen=True)
class Install:
    run: Run
    controller: str
    prefix: str = ""
    """Of its processes' names."""

    @property
    def gateway(self) -> str:
        return self.prefix + GATEWAY

    @property
    def service(self) -> str:
        return self.prefix + self.controller

    @property
    def processes(self) -> tuple[str, str]:
        return self.gateway, self.service

    def is_idle(self) -> bool:
        (queue,) = self.run.sandbox.overview(self.gateway).controllers
        ready = any(replica.ready for replica in queue.replicas)
        return ready and not (queue.depth or queue.running or queue.failing)

    async def await_trace(self, trace_id: str) -> None:
        """Wait until the receiver has spans of this trace from both processes."""
        missing = {f"oarlock-{process}" for process in self.processes}
        deadline = time.monotonic() + _EXPORT_SECONDS
        while missing := missing - {span.service for span in self.run.sandbox.spans(trace_id)}:
            require(time.monotonic() < deadline, f"the trace {trace_id} has no span from {missing}")
            await asyncio.sleep(_POLL_SECONDS)

    async def finish(self, key: str) -> None:
        """Wait until the queue is idle and every span is exported. This runs `key` once more."""
        await self.run.quiet()  # first, since each question costs the gateway some CPU
        await until(self.is_idle, _POLL_SECONDS)
        # Spans leave in order, so those of one last reconcile come after all the others.
        request = pb.TriggerRequest(controller=self.controller, key=key)
        trace_id = self.run.sandbox.gateway(self.gateway).Trigger(request).result.trace_id
        await self.await_trace(trace_id)
        require(self.is_idle(), f"{self.gateway} found more work after its queue was idle")


async def start_release(ours: Install, namespace: str) -> Install:
    """With the same accounts, settings and tracing, but its own namespace and Lease."""
    sandbox, theirs = ours.run.sandbox, Install(ours.run, ours.controller, "release-")
    gateway, service = sandbox.ports.reserve(), sandbox.ports.reserve()
    differences = (
        {
            "address": gateway,
            "controllers": f"{ours.controller}={service}",
            "lease-name": "release",
        },
        {"address": service, "gateway": gateway, "admission-address": sandbox.ports.reserve()},
    )
    for model, name, own in zip(ours.processes, theirs.processes, differences, strict=True):
        process = sandbox.process(model)
        own |= {"namespaces": namespace, "probe-address": sandbox.ports.reserve()}
        env = process.env | release.environment() | {"OTEL_SERVICE_NAME": f"oarlock-{name}"}
        sandbox.run(name, process.command, process.settings | own, env)
    require_code(ours.run, *theirs.processes, released=True)
    require_code(ours.run, *ours.processes, released=False)
    await until(theirs.is_idle, _POLL_SECONDS)
    return theirs


def require_code(run: Run, *processes: str, released: bool) -> None:
    wanted = "the release" if released else "the checkout"
    for name in processes:
        require(release.is_run_by(run.sandbox, name) == released, f"{name} does not run {wanted}")
