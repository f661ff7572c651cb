"""When each key of one controller runs: after an event, a failure, or a request to run again."""

import asyncio

from opentelemetry import context as otel

from oarlock import attention, times
from oarlock.host.logs import log
from oarlock.keys import Key
from oarlock.util.backoff import doubled
from oarlock.v1 import controller_pb2 as pb
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.cache.change import Change
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.keys.breaker import Breaker
from oarlock_gateway.dispatch.keys.echoes import HELD_CHANGES, is_echo
from oarlock_gateway.dispatch.keys.roots import RootKeys
from oarlock_gateway.dispatch.keys.states import KeyState, KeyStates
from oarlock_gateway.dispatch.metrics import DispatchMetrics
from oarlock_gateway.dispatch.queue import Job, WorkQueue
from oarlock_gateway.settings import GatewaySettings

_FIRST_RETRY_SECONDS = 0.005
_LONGEST_RETRY_SECONDS = 1000.0
_RETRIES_IN_ONE_TRACE = 3


class Scheduler:
    """The only way into the queue. The cache wakes it through `root_keys` and `key_states`."""

    def __init__(
        self,
        controller: str,
        queue: WorkQueue,
        cache: Cache,
        settings: GatewaySettings,
        metrics: DispatchMetrics,
    ) -> None:
        self.root_keys = RootKeys(cache, self.wake_for)
        self.key_states = KeyStates(cache, self)
        self.leading = False
        """A standby queues nothing."""
        self.retry_limit = 0
        """0 means none."""
        self._controller = controller
        self._queue = queue
        self._metrics = metrics
        self._breaker_burst = settings.breaker_burst
        self._breaker_interval = settings.breaker_interval.total_seconds()
        self._loop = asyncio.get_running_loop()
        self._held: dict[Key, dict[Change, float]] = {}
        """For each running key, the changes that have come since it began, and when."""

    def wake(self, key: Key, cause: Cause, delay: float = 0) -> None:
        """Queue a key. After an event it waits out its minimum interval, or its breaker's."""
        if not self.leading:
            return
        if cause.source is Source.EVENT and (state := self.key_states.get(key)):
            if self._out_of_retries(state):
                state.failures = 0
            interval = self.root_keys.min_interval(key)
            if state.throttled:
                interval = max(interval, self._breaker_interval)
            if interval and state.last_start is not None:
                delay = max(delay, state.last_start + interval - self._loop.time())
        self._metrics.adds.inc()
        self._queue.add(key, cause, delay)

    def wake_for(self, key: Key, change: Change) -> None:
        """A change to a running key's inputs waits for its result, since it may be an echo."""
        held = self._held.get(key)
        if held is None or len(held) >= HELD_CHANGES:
            self.wake(key, change.cause)
        else:
            held.setdefault(change, self._loop.time())

    def hold_changes(self, key: Key) -> None:
        self._held[key] = {}

    def release_changes(self, key: Key, response: pb.ReconcileResponse | None) -> None:
        """Wake the key for the changes that were held, but for the echoes of a converged run."""
        own = response.actions if response and _has_converged(response) else ()
        for change, arrived in self._held.pop(key).items():
            if not is_echo(change, own, f"oarlock-{self._controller}"):
                self.wake(key, change.cause, arrived - self._loop.time())

    def wake_all(self, cause: Cause, namespace: str = "") -> None:
        # Remembered keys too: one that has lost its root is forgotten only after a last run.
        for key in dict.fromkeys([*self.root_keys, *self.key_states]):
            if namespace in ("", key.namespace):
                self.wake(key, cause)

    def after_response(self, job: Job, state: KeyState, response: pb.ReconcileResponse) -> None:
        """Every outcome of a reconcile is handled here."""
        state.paused = response.paused
        state.attention = attention.held_after(response, job.key, state.attention or (), times.now)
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
            self._requeue(job, Cause(Source.TIMER, f"retry {state.failures}", parent=parent), delay)

    def after_replica_failure(self, job: Job) -> None:
        """The key is not at fault, so it runs again with no back-off."""
        self._requeue(job, job.cause, 0)

    def forget_if_unused(self, key: Key) -> None:
        if key not in self._queue and key not in self.root_keys:
            self.key_states.forget(key)

    def _requeue(self, job: Job, cause: Cause, delay: float) -> None:
        """At the priority that the job had."""
        if self.leading:
            self._queue.add(job.key, cause, delay, job.low_priority)

    def _out_of_retries(self, state: KeyState) -> bool:
        return 0 < self.retry_limit < state.failures

    def _check_for_hot_loop(
        self, job: Job, state: KeyState, response: pb.ReconcileResponse
    ) -> None:
        if not self._breaker_burst or job.cause.source is not Source.EVENT:
            return
        written = [] if response.dry_run else [action.object for action in response.actions]
        if not state.breaker:
            if not written:
                return
            state.breaker = Breaker.closed(self._breaker_burst, self._breaker_interval)
        was_throttled = state.throttled
        state.breaker.note_run(str(job.cause.object), written, self._queue.running[job.key])
        if state.throttled and not was_throttled:
            self._metrics.breaker_trips.inc()
            log.warning(
                "hot loop", controller=self._controller, key=str(job.key), why=state.throttled
            )


def _has_converged(response: pb.ReconcileResponse) -> bool:
    return response.converged and response.outcome == pb.OUTCOME_DONE and not response.dry_run
