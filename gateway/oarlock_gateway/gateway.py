"""The gateway's parts, wired together."""

import asyncio

from oarlock.host.installation import CONTROLLER_LABEL
from oarlock.host.tasks import Tasks
from oarlock.keys import ENDPOINT_SLICE
from oarlock.kube import Kube
from oarlock.kube.reflector import Reflector, View
from oarlock.rpc.channels import Dialer
from oarlock_gateway import endpoints
from oarlock_gateway.cache.cache import LOAD_SECONDS, Cache
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.calls.open_runs import OpenRuns
from oarlock_gateway.dispatch.calls.writes import WriteAuthors, WriteBarrier
from oarlock_gateway.dispatch.dispatcher import Dispatcher
from oarlock_gateway.dispatch.keys.pauses import Pauses
from oarlock_gateway.dispatch.shared import SharedParts
from oarlock_gateway.election import Elector
from oarlock_gateway.settings import GatewaySettings

_DRAIN_SECONDS = 1.0
"""Short, since nothing is dispatched until the Lease is released, and any run can be repeated."""


class Gateway:
    def __init__(self, settings: GatewaySettings, kube: Kube) -> None:
        self.settings = settings
        self.kube = kube
        self.tasks = Tasks()
        self.cache = Cache(kube, settings, self.tasks)
        self.open_runs = OpenRuns()
        self.pauses = Pauses(kube, settings.system_namespace, self.cache, self._pause_changed)
        self.elector = Elector(kube, settings, self._election_changed)
        self.dispatchers: dict[str, Dispatcher] = {}
        self.leading = False
        self._shared = SharedParts(
            settings,
            self.tasks,
            Dialer(settings),
            self.cache,
            self.pauses,
            self.open_runs,
            WriteBarrier(self.cache, settings),
            WriteAuthors(),
        )
        self.reported_writes = self._shared.reported_writes
        self._slices = View(self._find_controllers)
        self.discovery = Reflector(
            kube,
            ENDPOINT_SLICE,
            self._slices,
            namespace=settings.system_namespace,
            params={"labelSelector": CONTROLLER_LABEL},
            essential=True,
        )
        self.discovering = (
            not settings.controllers
            if settings.discover_controllers is None
            else settings.discover_controllers
        )
        self._lost_lease = False
        self._leadership_changed = asyncio.Event()
        self._election_tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        """Call once the port is held: the election relies on that."""
        self._find_controllers()
        self.tasks.keep_running(self.cache.retire_idle_watches, "idle watches")
        self.tasks.keep_running(self.pauses.reflector.run, "pause switches")
        if self.discovering:
            self.tasks.keep_running(self.discovery.run, "controller discovery")
        self._election_tasks = [self.tasks.keep_running(self._follow_election, "leadership")]
        if self.settings.leader_election:
            self._election_tasks.append(self.tasks.keep_running(self.elector.run, "election"))

    async def resign(self) -> None:
        """Drain, and only then release the Lease."""
        for task in self._election_tasks:
            task.cancel()
        await asyncio.gather(*self._election_tasks, return_exceptions=True)
        await self._step_down(_DRAIN_SECONDS)
        if self.settings.leader_election:
            await self.elector.release()

    def _election_changed(self) -> None:
        if not self.elector.leading:
            # Remembered, since the Lease may be ours again before `_follow_election` looks.
            self._lost_lease = True
        self._leadership_changed.set()

    async def _follow_election(self) -> None:
        await self.pauses.wait_until_loaded(LOAD_SECONDS)
        while True:
            self._leadership_changed.clear()
            if self._lost_lease:
                self._lost_lease = False
                await self._step_down(0)
            if not self.leading and (self.elector.leading or not self.settings.leader_election):
                self.leading = True
                for dispatcher in self.dispatchers.values():
                    dispatcher.lead()
            await self._leadership_changed.wait()

    async def _step_down(self, grace: float) -> None:
        self.leading = False
        await asyncio.gather(
            *(dispatcher.step_down(grace) for dispatcher in self.dispatchers.values())
        )
        self.reported_writes.end_term()

    def _find_controllers(self) -> None:
        """Keep one dispatcher for each controller that a Service or the settings name."""
        controllers = endpoints.replicas_in(self._slices.objects.values())
        for name, addresses in self.settings.static_replicas().items():
            controllers.setdefault(name, {}).update(dict.fromkeys(addresses, ""))
        for name in self.dispatchers.keys() - controllers.keys():
            self.tasks.spawn(self.dispatchers.pop(name).close(), f"removal of {name}")
        for name, replicas in sorted(controllers.items()):
            if name not in self.dispatchers:
                self.dispatchers[name] = Dispatcher(name, self._shared)
                if self.leading:
                    self.dispatchers[name].lead()
            self.dispatchers[name].replicas.set(replicas)

    def _pause_changed(self, controller: str, namespace: str) -> None:
        what = f"the namespace {namespace}" if namespace else "the controller"
        for name, dispatcher in self.dispatchers.items():
            if controller in ("", name):
                cause = Cause(Source.RESYNC, f"the pause of {what} changed")
                dispatcher.scheduler.wake_all(cause, namespace)
