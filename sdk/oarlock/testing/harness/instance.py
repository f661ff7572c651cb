"""One instance of the controller, from its start to its end, under the real runtime."""

import asyncio
import functools
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

import msgspec
from opentelemetry.context import Context as TraceContext

from oarlock import pause, times
from oarlock.attention import Attention, held_after, with_defaults
from oarlock.context import Remark
from oarlock.errors import OarlockError
from oarlock.host.tasks import Tasks
from oarlock.keys import CONFIG_MAP, NAMESPACE, Key, Kind
from oarlock.offline.gateway import MemoryGateway
from oarlock.offline.loop import VirtualLoop
from oarlock.offline.service import OfflineService
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.queries import Query
from oarlock.recording.playback import Playback
from oarlock.runtime.runner import Runner
from oarlock.testing.harness.given import Setup
from oarlock.testing.harness.observed import Journal, ObservedReader, ObservedWriter, written
from oarlock.testing.harness.queue import KeyQueue
from oarlock.testing.harness.recorded import CoveredReader
from oarlock.testing.harness.results import Run
from oarlock.v1 import controller_pb2 as pb


class Instance(OfflineService):
    """The queue is its own, so a new instance knows only what follows from the roots."""

    def __init__(
        self, setup: Setup, store: Store, journal: Journal, loop: VirtualLoop, clock: times.Clock
    ) -> None:
        self.transport = MemoryTransport(store)
        self._gateway = MemoryGateway(
            store, lambda: self.controller.field_managers, lambda *hint: self.queue.add(*hint)
        )
        super().__init__(
            setup.controller,
            setup.settings,
            self.transport,
            clock,
            tasks=_Tasks(loop),
            gateways=self._gateway,
        )
        self._setup = setup
        self._store = store
        self._journal = journal
        self._started = False
        self._attention: dict[Key, Sequence[Attention]] = {}
        self._run: Run | None = None
        self._depend: Callable[[Query], None] = lambda _: None
        """Takes each query of the present run."""
        self._writer: ObservedWriter | None = None
        self.controller = setup.controller(self)
        self.queue = KeyQueue(
            store, self.controller, setup.recording.key if setup.recording else None
        )
        self._runner = _Runner(self.controller)
        store.listeners.append(self.queue.notice)

    async def start(self) -> None:
        if self._setup.start:
            await self.controller.start()
            self._started = True

    async def stop(self) -> None:
        self._store.listeners.remove(self.queue.notice)
        await self.tasks.close()
        if self._started:
            await self.controller.stop()

    async def run(self, key: Key, *, dry_run: bool = False) -> Run:
        if self._started and not (self.settings.observe_only or self.settings.ignore_upstream):
            self.conflict = await self.controller.conflicting_controller()
        dispatch = pb.Dispatch(run_id=f"harness.{len(self._journal.runs)}")
        if self._setup.recording:  # which need not hold the key's object
            dispatch.pause_checked = True
        elif self.queue.own_roots(key):
            dispatch.object = self._gateway.cached(self._store.objects.get(key))
        parsed = self._runner.parse(str(key))

        run = self._run = Run(key, self.clock())
        self._runner.error = None
        self._depend = (lambda _: None) if dry_run else functools.partial(self.queue.depend, key)
        if not dry_run:
            self.queue.begin(key)
        try:
            response = await self._runner.run(
                parsed, dry_run, TraceContext(), dispatch, self._gateway
            )
        except BaseException:
            if not dry_run:
                self.queue.abandon(key)
            raise
        _fill(run, response)
        run.error = self._runner.error
        self._journal.runs.append(run)
        if not dry_run:
            self.queue.finish(run, self._writer.echoes if self._writer else ())
            earlier = self._attention.get(key, ())
            self._attention[key] = held_after(response, key, earlier, self.clock)
        return run

    async def run_planned(
        self, key: Key, overlay: Store, queue: KeyQueue
    ) -> tuple[Run, Sequence[pb.Action]]:
        """`overlay` and `queue` are the plan's. Only the context reads from the former."""
        if paused := self._pause_in(overlay, key):
            return Run(key, self.clock(), summary=paused, dry_run=True), ()
        gateway = MemoryGateway(overlay, lambda: self.controller.field_managers, queue.add)
        dispatch = pb.Dispatch(run_id="harness.plan", plan=True)
        if queue.own_roots(key):
            dispatch.object = gateway.cached(overlay.objects.get(key))
        parsed = self._runner.parse(str(key), in_plan=True)
        run = self._run = Run(key, self.clock())
        self._runner.error, self._depend = None, functools.partial(queue.depend, key)
        response = await self._runner.run(parsed, True, TraceContext(), dispatch, gateway)
        _fill(run, response)
        run.error = self._runner.error
        return run, response.actions

    def is_only_for_plans(self, key: Key) -> bool:
        """Such a key is not run for a deleted object."""
        for_plans = any(root.kind == key.kind for root in self.controller.plan_roots)
        return for_plans and key not in self.queue.last_runs

    def _pause_in(self, overlay: Store, key: Key) -> str:
        switches = Key(self.settings.system_namespace, CONFIG_MAP, pause.CONFIG_MAP_NAME)
        scopes = map(overlay.objects.get, (switches, Key("", NAMESPACE, key.namespace), key))
        return pause.pause_reason(self.name, *scopes)

    async def attention(self) -> list[Attention]:
        """As a gateway does, it forgets a key that has no root and no run to come."""
        remembered = self._attention.keys() & {*self.queue.root_keys(), *self.queue.due}
        of_keys = [item for key in sorted(remembered) for item in self._attention[key]]
        of_service = map(with_defaults, await self.controller.needs_attention())
        return [item for item in (*of_keys, *of_service) if item.is_due(self.clock())]

    def context_arguments(self, key: Key, **options: Any) -> dict[str, Any]:
        arguments = super().context_arguments(key, **options)
        run = self._run if options.get("dispatch") else None  # otherwise it is background work
        writer = arguments["writer"] = ObservedWriter(
            arguments["writer"], self._store, self._journal, run or Run(key, self.clock())
        )
        if run:
            self._writer = writer
            if self._setup.recording:
                playback, added = Playback(self._setup.recording), self._journal.added
                reader = CoveredReader(arguments["reader"], playback, added, self._setup.complete)
                arguments |= {"reader": reader, "inputs": playback}
                writer.has_queue = False  # as in the recorded run, which left no work for later
            arguments["reader"] = ObservedReader(arguments["reader"], run, self._depend)
        return arguments


class _Runner(Runner):
    error: Exception | None = None
    _printed = ""

    def _note_failure(self, key: Key, error: Exception, *, preview: bool, in_plan: bool) -> None:
        self.error = error
        if not isinstance(error, OarlockError) and repr(error) != self._printed:
            self._printed = repr(error)
            traceback.print_exception(error)  # for pytest to show beside a failure


class _Tasks(Tasks):
    """Tells the loop which tasks end by themselves."""

    def __init__(self, loop: VirtualLoop) -> None:
        super().__init__()
        self._loop = loop
        self._endless = False

    def spawn(self, work: Coroutine[Any, Any, Any], name: str = "") -> asyncio.Task[Any]:
        task = super().spawn(work, name)
        return task if self._endless else self._loop.expect(task)

    def keep_running(self, work: Callable[[], Awaitable[Any]], name: str) -> asyncio.Task[Any]:
        self._endless = True
        try:
            return super().keep_running(work, name)
        finally:
            self._endless = False


def _fill(run: Run, response: pb.ReconcileResponse) -> None:
    if response.outcome != pb.OUTCOME_DONE:
        run.outcome = "terminal" if response.outcome == pb.OUTCOME_TERMINAL else "retry"
    run.summary, run.converged, run.dry_run = response.summary, response.converged, response.dry_run
    run.attention = [Attention.from_proto(item) for item in response.attention]
    run.remarks = [Remark.from_proto(item) for item in response.remarks]
    if response.HasField("requeue_after"):
        run.requeue_after = response.requeue_after.ToTimedelta()
    for action in response.actions[len(run.writes) :]:  # those of a dry run reach no writer
        namespace, kind, name = action.object.split("/", 2)
        key = Key(namespace, Kind.parse(kind), name)
        body = msgspec.json.decode(action.patch or "{}")
        run.writes.append(written(action.verb, key, body, action.reason, action.subresource))
