"""What the SDK lends a running controller."""

import collections
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import msgspec

from oarlock import pause, times
from oarlock.cluster.events import EventRecorder
from oarlock.cluster.gateway_client import GatewayClient
from oarlock.cluster.mirror import Mirror
from oarlock.cluster.pauses import PauseConfigMap, read_scopes
from oarlock.cluster.readers import CachedReader, GatewayCache, LiveReader, PlannedReader
from oarlock.cluster.write_sender import Origin, WriteSender
from oarlock.cluster.writer import LiveWriter
from oarlock.compat.members import renamed_attribute
from oarlock.context import Context
from oarlock.host.tasks import Tasks
from oarlock.journal.journal import Journal
from oarlock.keys import NAMESPACE, Key, Kind, Object
from oarlock.kube import Kube
from oarlock.rpc.access import current_caller
from oarlock.rpc.channels import Dialer
from oarlock.settings import ServiceSettings
from oarlock.util.planned_run import end_if_planned, is_planned
from oarlock.v1.controller_pb2 import Dispatch

T = TypeVar("T")


class Service:
    """One controller's connections and background work. A controller has it as `service`."""

    def __init__(
        self,
        name: str,
        reporter: str,
        settings: ServiceSettings,
        kube: Kube,
        clock: times.Clock = times.now,
    ) -> None:
        self.name = name
        self.settings = settings
        self.kube = kube
        """For discovery and live reads. Write through a Context, never through this.

        In a plan, a request through it ends the forecast.
        """
        self.clock = clock
        """Tells the time outside a reconcile. Inside one, use `ctx.now`."""
        self.tasks = Tasks()
        """For background work, which ends when the service does."""
        self.counters: collections.Counter[str] = collections.Counter()
        """Shown in Status. A controller may add its own."""
        self.gateways = GatewayClient(settings.gateway, Dialer(settings), self.tasks)
        """The connection to the gateways, for a feed or a read outside a reconcile."""
        self.write_sender = WriteSender(name, settings.max_writes_per_second)
        """Paces and logs every write of a context."""
        self.journal = Journal(name, clock)
        """Keeps those writes for the observer's history."""
        self.events = EventRecorder(kube, self.write_sender, reporter, clock)
        """Sends what `ctx.event` records."""
        self.conflict = ""
        """The latest answer of `Controller.conflicting_controller`."""
        self.namespaces: Mirror[Object] | None = None
        """Every Namespace's metadata, in a service that serves webhooks."""
        self._pauses = PauseConfigMap(kube, settings.system_namespace, essential=True)
        self._mirrors: list[Mirror[Any]] = []

    @property
    def observing_reason(self) -> str:
        """Why the service writes nothing; empty if it does write."""
        return "observe-only is set" if self.settings.observe_only else self.conflict

    def mirror(
        self,
        kind: Kind,
        parse: Callable[[Object], T],
        *,
        metadata_only: bool = False,
        optional: bool = False,
    ) -> Mirror[T]:
        """Keep a kind in memory, as `parse` gives it. The service is not ready until it loads.

        With `optional`, a kind that the service may not list loads too, as empty and `forbidden`.
        """
        mirror = Mirror(
            kind, parse, self.kube, self.gateways, self.settings, metadata_only, optional
        )
        self._mirrors.append(mirror)
        self.tasks.keep_running(mirror.run, f"mirror of {kind}")
        return mirror

    def enqueue(self, key: Key, *, reason: str, after: timedelta = timedelta()) -> None:
        """Hint to the gateway that a key should run. It may be lost: also use `requeue_after`."""
        if not is_planned():
            self.gateways.enqueue_soon(self.name, key, reason=reason, after=after)

    async def context(
        self,
        key: Key,
        *,
        caller: str = "",
        dry_run: bool = False,
        dispatch: Dispatch | None = None,
        ignore_pause: bool = False,
        check_pause_now: bool = True,
        read_object: bool = True,
        cache: GatewayCache | None = None,
    ) -> Context:
        """A context for a key, dry if the service observes or the key is paused.

        Use it to write from a webhook, another RPC or background work. It then reads live.
        `ignore_pause` is for undoing what must not outlive the service.
        Without `check_pause_now`, the key's object is left unread until it is asked for, or until
        the first write.
        `dispatch` and `cache` are for the runtime: what a gateway sent, and how to read from it.
        """
        arguments = self.context_arguments(
            key, caller=caller, dry_run=dry_run, dispatch=dispatch, cache=cache
        )
        if ignore_pause:
            return Context(**arguments, ignore_pause=True)
        if not read_object:
            message = "read_object and may_read are not needed: only declared kinds are read early"
            warnings.warn(message, DeprecationWarning, stacklevel=2)
        checked = bool(dispatch and dispatch.pause_checked)
        ctx = Context(**arguments, pause_checked=checked or not read_object)
        if dispatch:
            ctx.pause(dispatch.paused)
        if not (checked or ctx.dry_run_reason or ctx.in_plan):
            scopes = await read_scopes(self.kube, self.settings.system_namespace, key.namespace)
            ctx.pause(pause.pause_reason(self.name, *scopes))
            if check_pause_now:
                await ctx.check_pause()
        return ctx

    def context_arguments(
        self,
        key: Key,
        *,
        caller: str,
        dry_run: bool = False,
        dispatch: Dispatch | None = None,
        cache: GatewayCache | None = None,
    ) -> dict[str, Any]:
        """What this service makes a Context from, before any pause is looked for."""
        end_if_planned("open another context")
        run_id = dispatch.run_id if dispatch else ""
        in_plan = bool(dispatch and dispatch.plan)
        live = LiveReader(self.kube)
        writer = LiveWriter(
            self.name,
            Origin(str(key), caller or current_caller().name),
            kube=self.kube,
            sender=self.write_sender,
            journal=self.journal,
            events=self.events,
            gateways=self.gateways,
            has_queue=bool(run_id),
        )
        sent_object = dispatch.object if dispatch else ""
        cached = (PlannedReader if in_plan else CachedReader)(
            cache or self.gateways, live, key, run_id
        )
        return {
            "key": key,
            "reader": cached if run_id or in_plan else live,
            "writer": writer,
            "controller": self.name,
            "clock": self.clock,
            "dry_run": dry_run,
            "in_plan": in_plan,
            "dry_run_reason": self.observing_reason,
            "known_object": msgspec.json.decode(sent_object) if sent_object else ...,
        }

    def follow_pauses(self) -> None:
        """Keep what `pause_reason` needs in memory."""
        self.namespaces = self.mirror(NAMESPACE, lambda obj: obj, metadata_only=True)
        self.tasks.keep_running(self._pauses.reflector.run, "pause ConfigMap")

    def pause_reason(self, namespace: str, *objects: Object | None) -> str:
        """From memory, for webhooks: why the controller, a namespace or an object is paused."""
        scope = self.namespaces.get("", namespace) if self.namespaces else None
        return pause.pause_reason(self.name, self._pauses.config_map, scope, *objects)

    def not_ready(self) -> str:
        """Which mirror has not loaded yet; empty once all have."""
        for mirror in self._mirrors:
            if not mirror.loaded:
                return f"{mirror.kind} is not loaded: {mirror.problem}"
        if self.namespaces and not self._pauses.reflector.synced:
            problem = self._pauses.reflector.problem or "it is loading"
            return f"the ConfigMap {pause.CONFIG_MAP_NAME} is not loaded: {problem}"
        return ""

    rival = renamed_attribute("rival", "conflict")
    writer = renamed_attribute("writer", "write_sender")
