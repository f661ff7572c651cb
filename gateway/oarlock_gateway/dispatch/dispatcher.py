"""Handing one controller's due keys to its replicas. No dispatcher can block another."""

import asyncio
import functools

import grpc
from opentelemetry import context as otel

from oarlock import limits
from oarlock.host.tasks import Tasks
from oarlock.keys import Key
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import controller_pb2 as pb
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.calls.client import ReconcileClient
from oarlock_gateway.dispatch.calls.description import Description
from oarlock_gateway.dispatch.calls.replicas import Replica, Replicas
from oarlock_gateway.dispatch.metrics import DispatchMetrics
from oarlock_gateway.dispatch.queue import WorkQueue
from oarlock_gateway.dispatch.registration import Registration
from oarlock_gateway.dispatch.runner import Runner, Slot
from oarlock_gateway.dispatch.scheduler import Scheduler
from oarlock_gateway.dispatch.shared import SharedParts
from oarlock_gateway.dispatch.triggers import Trigger, WaitingTriggers, fail_triggers

_PREVIEWS_AT_ONCE = 4


class Dispatcher:
    """The scheduler fills the queue, the dispatcher empties it, and the runner runs each key."""

    def __init__(self, name: str, shared: SharedParts) -> None:
        metrics = DispatchMetrics(name)
        self.name = name
        self.replicas = Replicas(name, shared.dialer, shared.tasks, self._replicas_changed)
        self.queue = WorkQueue(self.replicas.owner, self._start_runs_soon)
        self.scheduler = Scheduler(name, self.queue, shared.cache, shared.settings, metrics)
        self._registration = Registration(shared.cache, self.scheduler)
        self._client = ReconcileClient(
            name,
            shared.cache,
            self.scheduler.root_keys,
            shared.pauses,
            shared.open_runs,
            shared.write_authors,
            shared.reported_writes,
        )
        self.runner = Runner(name, self.scheduler, self._client, shared.write_barrier, metrics)
        self._loop = asyncio.get_running_loop()
        self._runs = Tasks()
        self._start_is_pending = False
        self._triggers = WaitingTriggers()
        self._previews = asyncio.Semaphore(_PREVIEWS_AT_ONCE)

    @property
    def description(self) -> Description | None:
        """None until a replica has answered."""
        return self._registration.description

    @property
    def down_message(self) -> str:
        return f"the controller {self.name} is down: {self.replicas.problem}"

    # Leadership

    def lead(self) -> None:
        self.scheduler.leading = True
        self.scheduler.wake_all(Cause(Source.RESYNC, "this gateway began to lead"))

    async def step_down(self, grace: float = 0) -> None:
        """Stop dispatching, cancel the calls that outlast `grace`, and forget all keys."""
        self.scheduler.leading = False
        self.queue.clear()
        await self._runs.drain(grace)
        await self._runs.close()
        self.queue.running.clear()
        self.scheduler.key_states.clear()
        self._triggers.fail_all("this gateway stopped dispatching to the controller")

    async def close(self) -> None:
        self.replicas.set({})
        self._registration.close()
        await self.step_down()

    # What callers ask for

    def enqueue(self, key: Key, cause: Cause, delay: float = 0) -> None:
        """Refuses a new key while the queue is full. Keys from watches are always taken."""
        if (
            key not in self.queue
            and self.queue.depth() + self.queue.scheduled >= limits.QUEUE_DEPTH
        ):
            raise RpcError(
                grpc.StatusCode.RESOURCE_EXHAUSTED,
                f"the queue of {self.name} is at its limit of {limits.QUEUE_DEPTH} keys",
            )
        self.scheduler.wake(key, cause, delay)

    async def trigger(self, key: Key, cause: Cause) -> pb.ReconcileResponse:
        """The result of a run that begins after this call."""
        self._require_replica(key)
        self.enqueue(key, cause)
        return await self._triggers.wait(key)

    async def preview(self, key: Key, cause: Cause) -> pb.ReconcileResponse:
        """A dry run that bypasses the queue, and leaves no dependency, timer or history."""
        async with self._previews:
            replica, description = self._require_replica(key)
            token = otel.attach(cause.trace_context())
            try:
                return await self._client.reconcile(
                    replica, description, key, cause, dependencies=None
                )
            finally:
                otel.detach(token)

    def _require_replica(self, key: Key) -> tuple[Replica, Description]:
        replica = self.replicas.owner(key)
        if not (replica and replica.description):
            raise RpcError(grpc.StatusCode.UNAVAILABLE, self.down_message)
        return replica, replica.description

    # Starting runs

    def _replicas_changed(self) -> None:
        self.queue.reshard()
        self._start_runs_soon()
        offered = [replica.description for replica in self.replicas.ready if replica.description]
        if offered:
            self._registration.update(offered)
        else:
            self._triggers.fail_all(self.down_message)

    def _start_runs_soon(self) -> None:
        """Not at once: the events of one batch should merge first."""
        if not self._start_is_pending:
            self._start_is_pending = True
            self._loop.call_soon(self._start_runs)

    def _start_runs(self) -> None:
        self._start_is_pending = False
        for replica in self.replicas.ready:
            while replica.has_room and (job := self.queue.take(replica)):
                slot = Slot(replica, on_release=self._start_runs_soon)
                triggers = self._triggers.take(job.key)
                task = self._runs.spawn(self.runner.run(job, slot, triggers))
                task.add_done_callback(functools.partial(self._run_ended, job.key, slot, triggers))

    def _run_ended(
        self, key: Key, slot: Slot, triggers: list[Trigger], _: asyncio.Task[None]
    ) -> None:
        """Called however a run ends, even if it was cancelled before it began."""
        slot.release()
        fail_triggers(triggers, "the reconcile was cancelled")
        if key in self.queue.running:
            self.queue.done(key)
        self.scheduler.forget_if_unused(key)
