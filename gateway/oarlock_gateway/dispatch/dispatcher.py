"""Everything the gateway does for one controller. Lanes share nothing that one could block."""

import asyncio
import functools
import random
import time
from collections.abc import Callable, Iterable

import grpc
from opentelemetry import context as otel

from oarlock import limits
from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.host.tasks import Tasks
from oarlock.host.tracing import tracer
from oarlock.keys import Key
from oarlock.queries import Query
from oarlock.rpc.handlers import RpcError
from oarlock.util.backoff import doubled
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import Run
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.calls.client import Caller, Outage
from oarlock_gateway.dispatch.calls.description import Description
from oarlock_gateway.dispatch.calls.replicas import Replica, Replicas
from oarlock_gateway.dispatch.keys.breaker import Breaker
from oarlock_gateway.dispatch.keys.history import History
from oarlock_gateway.dispatch.keys.roots import KeySet
from oarlock_gateway.dispatch.keys.states import KeyState, Memory
from oarlock_gateway.dispatch.metrics import LaneMetrics
from oarlock_gateway.dispatch.queue import Job, WorkQueue
from oarlock_gateway.dispatch.shared import Shared

_FIRST_RETRY_SECONDS = 0.005
_LONGEST_RETRY_SECONDS = 1000.0
_RETRIES_IN_ONE_TRACE = 3
_PREVIEWS_AT_ONCE = 4

_Waiter = asyncio.Future[pb.ReconcileResponse]


class Lane:
    def __init__(self, name: str, shared: Shared) -> None:
        self.name = name
        self.description: Description | None = None
        self.observing_reason = ""
        self.replicas = Replicas(name, shared.dialer, shared.tasks, self._replicas_changed)
        self.queue = WorkQueue(self.replicas.owner, self._pump_soon)
        self.keys = KeySet(shared.cache, self.wake)
        self.memory = Memory(shared.cache, self)
        self.history = History()
        self._shared = shared
        self._loop = asyncio.get_running_loop()
        self._caller = Caller(name, self.keys, shared)
        self._metrics = LaneMetrics(name)
        self._breaker_interval = shared.settings.breaker_interval.total_seconds()
        self._leading = False
        self._pump_due = False
        self._calls = Tasks()
        self._previews = asyncio.Semaphore(_PREVIEWS_AT_ONCE)
        self._waiters: dict[Key, list[_Waiter]] = {}
        self._described: list[pb.DescribeResponse] = []
        self._resync: asyncio.TimerHandle | None = None

    # Leadership

    def lead(self) -> None:
        self._leading = True
        self.wake_all(Cause(Source.RESYNC, "this gateway began to lead"))

    async def step_down(self, grace: float = 0) -> None:
        """Stop dispatching, cancel the calls that outlast `grace`, and forget all keys."""
        self._leading = False
        self.queue.clear()
        await self._calls.drain(grace)
        await self._calls.close()
        self.queue.running.clear()
        self.memory.clear()
        for waiters in self._waiters.values():
            _refuse(waiters, "this gateway stopped dispatching to the controller")

    async def close(self) -> None:
        self.replicas.set({})
        self._adopt(None)
        await self.step_down()

    # Ways into the queue

    def wake(self, key: Key, cause: Cause, delay: float = 0) -> None:
        if not self._leading:
            return
        if cause.source is Source.EVENT and (state := self.memory.get(key)):
            if self._out_of_retries(state):
                state.failures = 0
            interval = self.keys.min_interval(key)
            if state.throttled:
                interval = max(interval, self._breaker_interval)
            if interval and state.last_start is not None:
                delay = state.last_start + interval - self._loop.time()
        self._metrics.adds.inc()
        self.queue.add(key, cause, delay)

    def wake_all(self, cause: Cause, namespace: str = "") -> None:
        # Remembered keys too: one that has lost its root is forgotten only after a last run.
        for key in dict.fromkeys([*self.keys, *(key for key, _ in self.memory.items())]):
            if namespace in ("", key.namespace):
                self.wake(key, cause)

    def enqueue(self, key: Key, cause: Cause, delay: float = 0) -> None:
        """For callers, who unlike watches can be told no."""
        if (
            key not in self.queue
            and self.queue.depth() + self.queue.scheduled >= limits.QUEUE_DEPTH
        ):
            raise RpcError(
                grpc.StatusCode.RESOURCE_EXHAUSTED,
                f"the queue of {self.name} is at its limit of {limits.QUEUE_DEPTH} keys",
            )
        self.wake(key, cause, delay)

    async def trigger(self, key: Key, cause: Cause) -> pb.ReconcileResponse:
        """The result of a run that begins after this call."""
        self._owner_of(key)
        self.enqueue(key, cause)
        waiter: _Waiter = self._loop.create_future()
        self._waiters.setdefault(key, []).append(waiter)
        try:
            return await waiter
        finally:
            if waiter in (waiting := self._waiters.get(key, [])):
                waiting.remove(waiter)
            if not waiting:
                self._waiters.pop(key, None)

    async def preview(self, key: Key, cause: Cause) -> pb.ReconcileResponse:
        async with self._previews:
            replica, description = self._owner_of(key)
            token = otel.attach(cause.context())
            try:
                return await self._caller.reconcile(replica, description, key, cause, None)
            finally:
                otel.detach(token)

    def _owner_of(self, key: Key) -> tuple[Replica, Description]:
        replica = self.replicas.owner(key)
        if not (replica and replica.description):
            raise RpcError(grpc.StatusCode.UNAVAILABLE, self._down())
        return replica, replica.description

    def _down(self) -> str:
        return f"the controller {self.name} is down: {self.replicas.problem}"

    # What the replicas say of themselves

    def _replicas_changed(self) -> None:
        self.queue.reshard()
        self._pump_soon()
        ready = [replica.description for replica in self.replicas.ready if replica.description]
        if not ready:
            for waiters in self._waiters.values():
                _refuse(waiters, self._down())
            return
        # During a rollout replicas disagree. The newest opinion holds, and both its arrival and
        # the departure of the last old replica queue every key.
        messages = [description.message for description in ready]
        new = [description for description in ready if description.message not in self._described]
        if new or any(message not in messages for message in self._described):
            kept = self.description and self.description.message in messages
            self._adopt(new[-1] if new else self.description if kept else ready[-1])
            self.wake_all(Cause(Source.RESYNC, "the controller described itself anew"))
        self._described = messages

    def _adopt(self, description: Description | None) -> None:
        cache = self._shared.cache
        for watch in cache:
            watch.users.discard(self)
        for kind, needs in description.needs.items() if description else ():
            cache.watch(kind, needs).users.add(self)
        self.description = description
        self.keys.follow(description.roots if description else ())
        self._schedule_resync()

    def _schedule_resync(self) -> None:
        def resync() -> None:
            self.wake_all(Cause(Source.RESYNC, "periodic resync"))
            self._schedule_resync()

        if self._resync:
            self._resync.cancel()
        if self.description and (period := self.description.resync_period):
            self._resync = self._loop.call_later(period * random.uniform(1, 1.1), resync)

    # Running keys

    def _pump_soon(self) -> None:
        """Not at once: the events of one batch should merge first."""
        if not self._pump_due:
            self._pump_due = True
            self._loop.call_soon(self._pump)

    def _pump(self) -> None:
        self._pump_due = False
        for replica in self.replicas.ready:
            while replica.has_room and (job := self.queue.take(replica)):
                assert replica.description
                replica.running += 1
                waiters = self._waiters.pop(job.key, [])
                free = functools.cache(functools.partial(self._free, replica))  # once only
                task = self._calls.spawn(
                    self._run(job, replica, replica.description, waiters, free)
                )
                task.add_done_callback(functools.partial(self._ended, job.key, waiters, free))

    def _free(self, replica: Replica) -> None:
        replica.running -= 1
        self._pump_soon()

    def _ended(
        self, key: Key, waiters: list[_Waiter], free: Callable[[], None], _: asyncio.Task[None]
    ) -> None:
        """However a run ends, even cancelled before it began."""
        free()
        _refuse(waiters, "the reconcile was cancelled")
        if key in self.queue.running:
            self.queue.done(key)
        if key not in self.queue and key not in self.keys:
            self.memory.forget(key)

    async def _run(
        self,
        job: Job,
        replica: Replica,
        description: Description,
        waiters: list[_Waiter],
        free: Callable[[], None],
    ) -> None:
        key, state = job.key, self.memory.of(job.key)
        started = state.last_start = self._loop.time()
        run = Run(
            cause=job.cause.text,
            cause_object=str(job.cause.object or ""),
            replica=replica.peer.address,
        )
        run.start_time.FromNanoseconds(time.time_ns())
        run.queue_wait.FromNanoseconds(int(max(0, started - job.since) * 1e9))
        otel.attach(job.cause.context())
        self._trace_wait(job, started)
        read: set[Query] = set()
        track = functools.partial(self.memory.track, key, read)
        try:
            response = await self._caller.reconcile(replica, description, key, job.cause, track)
        except Outage as outage:
            _refuse(waiters, f"the controller {self.name} failed: {describe(outage)}")
            self._again(job, job.cause, 0)
            return
        except Exception as error:
            log.error("dispatch crashed", controller=self.name, key=str(key), exc_info=error)
            response = pb.ReconcileResponse(outcome=pb.OUTCOME_RETRY, summary=describe(error))
        free()
        seconds = self._loop.time() - started
        self._metrics.ran(response, seconds)
        run.duration.FromNanoseconds(int(seconds * 1e9))
        run.result.CopyFrom(response)
        self.history.add(str(key), run)
        # A failed run may have stopped short of its reads, so it only adds to the dependencies.
        if (
            response.outcome != pb.OUTCOME_RETRY
            or len(state.dependencies) > limits.DEPENDENCIES_PER_KEY
        ):
            self.memory.keep_only(key, read)
        self._conclude(job, state, response)
        await self._shared.writes.visible(response)
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(response)

    def _trace_wait(self, job: Job, started: float) -> None:
        waited = max(0, started - job.since)
        self._metrics.waits.observe(waited)
        since = time.time_ns() - int(waited * 1e9)
        if job.cause.source is Source.EVENT:  # a minimum interval is part of the wait
            since = job.cause.time_ns
        attributes = {"oarlock.controller": self.name, "oarlock.key": str(job.key)}
        tracer.start_span("queue wait", attributes=attributes, start_time=since).end()

    def _conclude(self, job: Job, state: KeyState, response: pb.ReconcileResponse) -> None:
        """Every outcome is handled here."""
        state.paused = response.paused
        self.observing_reason = "" if response.paused else response.dry_run_reason
        self._check_for_hot_loop(job, state, response)
        if response.outcome == pb.OUTCOME_DONE:
            state.failures, state.error = 0, ""
            if response.HasField("requeue_after"):
                delay = response.requeue_after.ToTimedelta().total_seconds()
                timer = Cause(Source.TIMER, "requeue_after")
                # Never at once, or a controller that keeps asking would spin.
                self.wake(job.key, timer, max(delay, _FIRST_RETRY_SECONDS))
            return
        state.failures += 1
        state.error = response.summary or "the reconcile failed"
        if response.outcome != pb.OUTCOME_TERMINAL and not self._out_of_retries(state):
            self._metrics.retries.inc()
            parent = otel.get_current() if state.failures <= _RETRIES_IN_ONE_TRACE else None
            delay = doubled(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS, state.failures - 1)
            self._again(job, Cause(Source.TIMER, f"retry {state.failures}", parent=parent), delay)

    def _again(self, job: Job, cause: Cause, delay: float) -> None:
        if self._leading:
            self.queue.add(job.key, cause, delay, job.low_priority)

    def _out_of_retries(self, state: KeyState) -> bool:
        limit = self.description.message.retry_limit if self.description else 0
        return 0 < limit < state.failures

    def _check_for_hot_loop(
        self, job: Job, state: KeyState, response: pb.ReconcileResponse
    ) -> None:
        burst = self._shared.settings.breaker_burst
        written = [] if response.dry_run else [action.object for action in response.actions]
        if burst and job.cause.source is Source.EVENT and (written or state.breaker):
            state.breaker = state.breaker or Breaker.closed(burst, self._breaker_interval)
            was_open = state.throttled
            state.breaker.note_run(str(job.cause.object), written, self.queue.running[job.key])
            if state.throttled and not was_open:
                self._metrics.trips.inc()
                log.warning("hot loop", controller=self.name, key=str(job.key), why=state.throttled)


def _refuse(waiters: Iterable[_Waiter], message: str) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_exception(RpcError(grpc.StatusCode.UNAVAILABLE, message))
