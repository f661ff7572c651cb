"""One run of a key, from leaving the queue until the cache has seen its writes."""

import asyncio
import time
from collections.abc import Callable

from opentelemetry import context as otel

from oarlock import limits
from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock.host.quick_spans import QuickSpan
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import Run
from oarlock_gateway.causes import Source
from oarlock_gateway.dispatch.calls.client import ReconcileClient, ReplicaFailed
from oarlock_gateway.dispatch.calls.replicas import Replica
from oarlock_gateway.dispatch.calls.writes import WriteBarrier
from oarlock_gateway.dispatch.keys.dependencies import RunDependencies
from oarlock_gateway.dispatch.keys.history import History
from oarlock_gateway.dispatch.metrics import DispatchMetrics
from oarlock_gateway.dispatch.queue import Job
from oarlock_gateway.dispatch.scheduler import Scheduler
from oarlock_gateway.dispatch.triggers import Trigger, answer_triggers, fail_triggers


class Slot:
    """One of the calls that a replica may have at once."""

    def __init__(self, replica: Replica, on_release: Callable[[], None]) -> None:
        assert replica.description, "only a ready replica has room"
        self.replica = replica
        self.description = replica.description
        self._on_release = on_release
        self._held = True
        replica.running += 1

    def release(self) -> None:
        """Only the first call counts."""
        if self._held:
            self._held = False
            self.replica.running -= 1
            self._on_release()


class Runner:
    def __init__(
        self,
        controller: str,
        scheduler: Scheduler,
        client: ReconcileClient,
        write_barrier: WriteBarrier,
        metrics: DispatchMetrics,
    ) -> None:
        self.history = History()
        self.observing_reason = ""
        """Why the service only observes, as its latest reconcile said."""
        self._controller = controller
        self._scheduler = scheduler
        self._key_states = scheduler.key_states
        self._client = client
        self._write_barrier = write_barrier
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()

    async def run(self, job: Job, slot: Slot, triggers: list[Trigger]) -> None:
        """Call it in a task of its own, which it attaches to the trace of the job's cause."""
        await self._scheduler.root_keys.wait_for_first_list(job.key)
        self._scheduler.hold_changes(job.key)
        response = None
        try:
            if response := await self._reconcile(job, slot, triggers):
                await self._write_barrier.wait(response)
                answer_triggers(triggers, response)
        finally:
            self._scheduler.release_changes(job.key, response)

    async def _reconcile(
        self, job: Job, slot: Slot, triggers: list[Trigger]
    ) -> pb.ReconcileResponse | None:
        """Returns None if the replica failed."""
        key, state = job.key, self._key_states.get_or_create(job.key)
        started = state.last_start = self._loop.time()
        waited = max(0, started - job.due_at)
        record = _new_record(job, slot.replica, waited)
        otel.attach(job.cause.trace_context())
        self._report_wait(job, waited)

        dependencies = RunDependencies(self._key_states, key)
        try:
            response = await self._client.reconcile(
                slot.replica, slot.description, key, job.cause, dependencies
            )
        except ReplicaFailed as error:
            fail_triggers(triggers, f"the controller {self._controller} failed: {describe(error)}")
            self._scheduler.after_replica_failure(job)
            return None
        except Exception as error:
            log.error("dispatch crashed", controller=self._controller, key=str(key), exc_info=error)
            response = pb.ReconcileResponse(outcome=pb.OUTCOME_RETRY, summary=describe(error))
        slot.release()  # the replica takes other keys while this one waits for its writes

        self._report_result(job, record, response, self._loop.time() - started)
        # A failed run may have stopped short of its reads, so it only adds to the dependencies.
        if (
            response.outcome != pb.OUTCOME_RETRY
            or len(state.dependencies) > limits.DEPENDENCIES_PER_KEY
        ):
            self._key_states.keep_only(key, dependencies.read)
        self._scheduler.after_response(job, state, response)
        return response

    def _report_wait(self, job: Job, seconds: float) -> None:
        self._metrics.waits.observe(seconds)
        if job.cause.source is Source.EVENT:  # a minimum interval is part of the wait
            since = job.cause.time_ns
        else:
            since = time.time_ns() - int(seconds * 1e9)
        attributes = {"oarlock.controller": self._controller, "oarlock.key": str(job.key)}
        QuickSpan("queue wait", attributes, start_time=since).end()

    def _report_result(
        self, job: Job, record: Run, response: pb.ReconcileResponse, seconds: float
    ) -> None:
        self._metrics.record_run(response, seconds)
        record.duration.FromNanoseconds(int(seconds * 1e9))
        record.result.CopyFrom(response)
        record.result.ClearField("attention")  # the key's state has what still holds
        self.history.add(str(job.key), record)
        self.observing_reason = "" if response.paused else response.dry_run_reason


def _new_record(job: Job, replica: Replica, waited: float) -> Run:
    record = Run(
        cause=job.cause.text, cause_object=str(job.cause.object or ""), replica=replica.peer.address
    )
    record.start_time.FromNanoseconds(time.time_ns())
    record.queue_wait.FromNanoseconds(int(waited * 1e9))
    return record
