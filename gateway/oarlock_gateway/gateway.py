"""The gateway's parts, wired together."""

import asyncio

from oarlock.host.tasks import Tasks
from oarlock.keys import ENDPOINT_SLICE
from oarlock.kube import Kube
from oarlock.kube.reflector import Reflector, View
from oarlock.rpc.channels import Dialer
from oarlock_gateway import endpoints
from oarlock_gateway.cache.cache import SETTLE_SECONDS, Cache
from oarlock_gateway.causes import Cause, Source
from oarlock_gateway.dispatch.calls.open_runs import Runs
from oarlock_gateway.dispatch.calls.writes import Writes
from oarlock_gateway.dispatch.dispatcher import Lane
from oarlock_gateway.dispatch.keys.pauses import Pauses
from oarlock_gateway.dispatch.shared import Shared
from oarlock_gateway.election import Elector
from oarlock_gateway.settings import GatewaySettings

_DRAIN_SECONDS = 1.0
"""Short, since nothing is dispatched until the Lease is released, and any run can be repeated."""


class Gateway:
    def __init__(self, settings: GatewaySettings, kube: Kube) -> None:
        self.settings = settings
        self.tasks = Tasks()
        self.cache = Cache(kube, settings, self.tasks)
        self.runs = Runs()
        self.pauses = Pauses(kube, settings.system_namespace, self.cache, self._pause_changed)
        self.elector = Elector(kube, settings, self._election_changed)
        self.lanes: dict[str, Lane] = {}
        self.leading = False
        self._shared = Shared(
            settings,
            self.tasks,
            Dialer(settings),
            self.cache,
            self.pauses,
            self.runs,
            Writes(self.cache, settings),
        )
        self._slices = View(self._find_controllers)
        self.discovery = Reflector(
            kube,
            ENDPOINT_SLICE,
            self._slices,
            namespace=settings.system_namespace,
            params={"labelSelector": endpoints.LABEL},
            essential=True,
        )
        self.discovering = (
            not settings.controllers
            if settings.discover_controllers is None
            else settings.discover_controllers
        )
        self._lost_lease = False
        self._election_news = asyncio.Event()
        self._campaign: list[asyncio.Task[None]] = []

    def start(self) -> None:
        """Call once the port is held: the election relies on that."""
        self._find_controllers()
        self.tasks.keep_running(self.cache.retire_idle_watches, "idle watches")
        self.tasks.keep_running(self.pauses.switches.reflector.run, "pause switches")
        if self.discovering:
            self.tasks.keep_running(self.discovery.run, "controller discovery")
        self._campaign = [self.tasks.keep_running(self._follow_election, "leadership")]
        if self.settings.leader_election:
            self._campaign.append(self.tasks.keep_running(self.elector.run, "election"))

    async def resign(self) -> None:
        """Drain, and only then release the Lease."""
        for task in self._campaign:
            task.cancel()
        await asyncio.gather(*self._campaign, return_exceptions=True)
        await self._step_down(_DRAIN_SECONDS)
        if self.settings.leader_election:
            await self.elector.release()

    def _election_changed(self) -> None:
        self._lost_lease |= not self.elector.leading
        self._election_news.set()

    async def _follow_election(self) -> None:
        await self.pauses.settle(SETTLE_SECONDS)
        while True:
            self._election_news.clear()
            if self._lost_lease:
                self._lost_lease = False
                await self._step_down(0)
            if not self.leading and (self.elector.leading or not self.settings.leader_election):
                self.leading = True
                for lane in self.lanes.values():
                    lane.lead()
            await self._election_news.wait()

    async def _step_down(self, grace: float) -> None:
        self.leading = False
        await asyncio.gather(*(lane.step_down(grace) for lane in self.lanes.values()))

    def _find_controllers(self) -> None:
        directory = endpoints.replicas_in(self._slices.objects.values())
        for name, addresses in self.settings.static_replicas().items():
            directory.setdefault(name, {}).update(dict.fromkeys(addresses, ""))
        for name in self.lanes.keys() - directory.keys():
            self.tasks.spawn(self.lanes.pop(name).close(), f"removal of {name}")
        for name, replicas in sorted(directory.items()):
            if name not in self.lanes:
                self.lanes[name] = Lane(name, self._shared)
                if self.leading:
                    self.lanes[name].lead()
            self.lanes[name].replicas.set(replicas)

    def _pause_changed(self, controller: str, namespace: str) -> None:
        what = f"the namespace {namespace}" if namespace else "the controller"
        for name, lane in self.lanes.items():
            if controller in ("", name):
                lane.wake_all(Cause(Source.RESYNC, f"the pause of {what} changed"), namespace)
