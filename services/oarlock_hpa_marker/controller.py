"""Converges one target: it has the label while a qualifying autoscaler names it."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from datetime import timedelta

from prometheus_client import Gauge

from oarlock import (
    Context,
    Controller,
    Done,
    Key,
    Kind,
    Object,
    Reads,
    Retry,
    Root,
    Terminal,
    pause,
)
from oarlock.admission import Allow, Review, Webhook
from oarlock.errors import NotServed, OarlockError, describe
from oarlock.host.logs import log
from oarlock.keys import HPA
from oarlock.kube import Forbidden, Invalid, NotFound
from oarlock.service import Service
from oarlock.util.shared_reads import SharedReads
from oarlock.util.write_limit import WriteLimit
from oarlock_hpa_marker import status
from oarlock_hpa_marker.decide import guard, label
from oarlock_hpa_marker.decide.label import Release
from oarlock_hpa_marker.discovery import Survey, is_scalable, read_definition, take_survey
from oarlock_hpa_marker.model import autoscalers
from oarlock_hpa_marker.model.autoscalers import Autoscalers, naming
from oarlock_hpa_marker.settings import MarkerSettings

_UNWANTED = "no qualifying autoscaler names it"
_GUARD_SECONDS = 2.5
"""Within the webhook's timeout, so that the user hears why an update was not guarded."""

_forbidden_kinds = Gauge(
    "oarlock_hpa_marker_forbidden_kinds",
    "Scalable and autoscaler kinds that the service may not list.",
)


class HpaMarkerController(Controller[MarkerSettings]):
    name = "hpa-marker"
    main_kind = HPA
    settings_type = MarkerSettings
    reporter = "hpa-scale-target-marker"
    field_managers = (label.MANAGER, label.UPSTREAM_MANAGER)

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._label = self.settings.label
        self._probe_namespace = next(iter(self.settings.namespaces), "")
        self._autoscaler_lists: SharedReads[list[Object]] = SharedReads()
        self._markings = WriteLimit(10, timedelta(seconds=10))
        self._surveying = asyncio.Lock()
        self._adopt(Survey())

    async def start(self) -> None:
        await self._resurvey()
        self.service.tasks.keep_running(self._keep_surveying, "discovery")

    async def reconcile(self, ctx: Context) -> Done:
        if ctx.key.kind in autoscalers.KINDS:  # it would stand for its target, if it had one
            if await ctx.object():
                raise Terminal("its scaleTargetRef names nothing that could be scaled")
            return Done(f"the {ctx.key.kind.name} does not exist, so it has no target")
        key = ctx.key._replace(kind=self._survey.declared(ctx.key.kind))
        wanting = await self._wanting(ctx, key)
        if key.kind not in self._targets:
            if not wanting:
                return Done(_UNWANTED)
            if obstacle := await self._obstacle(key.kind):
                summary = _report(ctx, wanting[0], obstacle)
                return Done(summary, requeue_after=self.settings.discovery_period * 10)
            if resource := self._survey.forbidden.get(key.kind):
                # A grant changes the roots, and that queues every key.
                raise Terminal(_report(ctx, wanting[0], status.grant_needed(resource)))
        if key == ctx.key:
            target = await ctx.object()
        else:  # the key spells the kind in lower case, so it names no object of its own
            fields = [("metadata", "labels"), ("metadata", "managedFields"), pause.ANNOTATION_PATH]
            target = await ctx.get(key.kind, key.name, fields=fields)
            ctx.pause(pause.object_pause_reason(target))
        if not target:
            return Done("the target does not exist")
        if not wanting:
            return await self._release(ctx, key, target)
        if label.is_marked(target, self._label):
            return Done(f"labelled: {naming(wanting)}")
        return await self._mark(ctx, key, target, wanting)

    async def cleanup(self, ctx: Context) -> None:
        """Withdraw our label, whatever the autoscalers say. Karmada's own stays."""
        target = await ctx.object() if ctx.key.kind in self._targets else None
        if target and label.MANAGER in label.owners(target, self._label):
            await ctx.apply(label.claim(target, {}), reason="release the label: cleaning up")

    def webhooks(self) -> Sequence[Webhook]:
        unguarded = Allow(warnings=["spec.replicas is not guarded: its autoscalers cannot be read"])
        return [Webhook(guard.PATH, self._guard, on_error=unguarded)]

    async def details(self) -> Mapping[str, str]:
        gateways = self.service.gateways
        kinds = await status.describe_kinds(self._survey, gateways, self._probe_namespace)
        return {"mode": self._mode, **kinds}

    async def _guard(self, review: Review) -> Allow:
        if not guard.changes_marked_count(review, self._label):
            return Allow()
        # Asked live, since an owner may delete its HPA and set the count in the next request.
        try:
            async with asyncio.timeout(_GUARD_SECONDS):
                live, definition = await asyncio.gather(
                    self._live_autoscalers(review.namespace),
                    read_definition(self.service.kube, review.kind),
                )
        except TimeoutError:
            raise Retry(f"the API server gave no answer within {_GUARD_SECONDS}s") from None
        if definition and not guard.scales_spec_replicas(definition):
            return Allow()
        key = Key(review.namespace, review.kind, review.name)
        return guard.retain_replicas(review, self._qualifying(live, key))

    async def _wanting(self, ctx: Context, key: Key) -> list[Object]:
        """Qualifying autoscalers of the key. One is enough, so an HPA saves asking about KEDA."""
        for source in self._sources:
            named = await ctx.list(
                source.root.kind,
                where=(autoscalers.TARGET_NAME, key.name),
                fields=source.root.fields,
                optional=source.root.kind != HPA,
            )
            if found := source.qualifying(named, key):
                return found
        return []

    async def _mark(self, ctx: Context, key: Key, target: Object, wanting: list[Object]) -> Done:
        uid = target["metadata"]["uid"]
        if wait := self._markings.wait(uid, "set", ctx.now):
            return Done(_report(ctx, wanting[0], "something keeps removing the label"), wait)
        marked = label.claim(target, {self._label: label.VALUE})
        try:
            await ctx.apply(marked, reason=f"set the label: {naming(wanting)}")
        except (Forbidden, Invalid) as error:
            # Of a target that has just gone, the server says that we may not create it.
            if not await ctx.get(key.kind, key.name, live=True):
                return Done("the target does not exist")
            raise Retry(_report(ctx, wanting[0], error.message)) from None
        if not ctx.dry_run:
            self._markings.record(uid, "set", ctx.now)
        return Done()

    async def _release(self, ctx: Context, key: Key, target: Object) -> Done:
        if ctx.cached and label.release(target, self._label) is not Release.LEAVE:
            # Losing the label can reset a replica count, so a cache's word is not enough: it may
            # be behind, and it does not hold every owner of the label.
            current, live = await asyncio.gather(
                ctx.confirm(target),
                self._live_autoscalers(key.namespace),
            )
            if wanting := self._qualifying(live, key):
                raise Retry(f"the label stays: {naming(wanting)}, though the cache does not say so")
            if not current:
                return Done("the target does not exist")
            target = current
        match label.release(target, self._label):
            case Release.WITHDRAW:
                await ctx.apply(label.claim(target, {}), reason=f"release the label: {_UNWANTED}")
            case Release.REMOVE:
                removal = {"metadata": {"labels": {self._label: None}}}
                reason = f"remove the label that Karmada's marker set: {_UNWANTED}"
                await ctx.patch(target, removal, reason=reason, if_unchanged=True)
            case Release.LEAVE if label.is_marked(target, self._label):
                return Done(f"labelled by someone else, and left so: {_UNWANTED}")
            case Release.LEAVE:
                return Done(f"not labelled: {_UNWANTED}")
        return Done()

    def _qualifying(self, mixed: list[Object], key: Key) -> list[Object]:
        return [found for source in self._sources for found in source.qualifying(mixed, key)]

    async def _live_autoscalers(self, namespace: str) -> list[Object]:
        """Shared, so that deleting a thousand autoscalers does not make a thousand lists."""
        return await self._autoscaler_lists.get(
            namespace, lambda: self._list_autoscalers(namespace)
        )

    async def _list_autoscalers(self, namespace: str) -> list[Object]:
        found = await self.service.kube.list(HPA, namespace)
        with contextlib.suppress(NotServed):
            try:
                found += await self.service.kube.list(autoscalers.SCALED_OBJECT, namespace)
            except NotFound:  # KEDA may have been removed since discovery last saw it
                if await self.service.kube.discovery.serves(autoscalers.SCALED_OBJECT):
                    raise
        return found

    async def _obstacle(self, kind: Kind) -> str:
        """Why no autoscaler can drive a kind that the last survey missed; empty if one can."""
        if kind not in self._survey.scalable:
            discovery = self.service.kube.discovery
            if not await discovery.serves(kind):
                hint = "" if kind.group else ": scaleTargetRef.apiVersion names no API group"
                return f"the API server does not serve {kind}{hint}"
            if not is_scalable(await discovery.resolve(kind)):
                return f"{kind} is not a namespaced kind with a scale subresource"
            await self._resurvey(unless_known=kind)
        return ""

    async def _keep_surveying(self) -> None:
        while True:
            await asyncio.sleep(self.settings.discovery_period.total_seconds())
            try:
                await self._resurvey()
            except OarlockError as error:  # the last survey stands
                log.warning("cannot refresh discovery", error=describe(error))

    async def _resurvey(self, unless_known: Kind | None = None) -> None:
        async with self._surveying:
            if unless_known not in self._survey.scalable:
                self._adopt(await take_survey(self.service.kube, self._probe_namespace))

    def _adopt(self, survey: Survey) -> None:
        self._survey = survey
        self._targets = frozenset(survey.targets)
        self._mode = autoscalers.mode_in_force(self.settings.mode, survey.karmada)
        self._sources = [Autoscalers.of(kind, self._mode) for kind in autoscalers.KINDS]
        # Labelled objects are keys too, so a label whose autoscaler went unseen is still found.
        selector, fields = f"{self._label}={label.VALUE}", [("metadata", "labels", self._label)]
        labelled = [Root(kind, selector, fields) for kind in survey.targets]
        self.roots = [*(source.root for source in self._sources), *labelled]
        self.reads = [Reads(kind, metadata_only=True) for kind in survey.targets]
        _forbidden_kinds.set(len(survey.forbidden))


def _report(ctx: Context, autoscaler: Object, obstacle: str) -> str:
    """Tell the autoscaler's owner why its target has no label, and return those words."""
    summary = f"cannot label the target: {obstacle}"
    ctx.event(autoscaler, "TargetNotMarked", summary, warning=True)
    return summary
