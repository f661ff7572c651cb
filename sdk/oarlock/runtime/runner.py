"""Runs a Controller on one key: opens its context, limits its time, and reports the outcome."""

import asyncio
import functools
from collections.abc import Awaitable
from typing import Any, TypeVar

import grpc
from opentelemetry.context import Context as TraceContext
from opentelemetry.trace import SpanKind, StatusCode
from prometheus_client import Counter

from oarlock import times
from oarlock.attention import bounded
from oarlock.cluster.readers import GatewayCache
from oarlock.context import Context, remarks
from oarlock.controller import Controller, Done
from oarlock.errors import InvalidInput, Lines, OarlockError, Retry, Terminal, describe, one_line
from oarlock.host.logs import log
from oarlock.host.tracing import trace_id, tracer
from oarlock.keys import Key, Kind
from oarlock.kube import Conflict
from oarlock.recording.capture import Capture
from oarlock.roots import key_kinds, pointing_root
from oarlock.rpc.handlers import RpcError
from oarlock.runtime.planned_runs import reconcile_for_plan, reconcile_outside_plans
from oarlock.settings import ServiceSettings
from oarlock.v1 import controller_pb2 as pb

T = TypeVar("T")

_MOST_LINES = 50
"""Of an explanation. Any more are joined to the last."""

_reconciles = Counter(
    "oarlock_reconciles_total",
    "Reconciles that this replica ran, direct calls included.",
    ["controller", "outcome", "dry_run"],
)
_reconciles_with = functools.cache(_reconciles.labels)
_panics = Counter(
    "controller_runtime_reconcile_panics_total",
    "Reconciles that raised an unexpected exception.",
    ["controller"],
)


class Runner:
    def __init__(self, controller: Controller[Any]) -> None:
        self.last_error: pb.Failure | None = None
        """Of a run that was no preview."""
        self._controller = controller
        self._service = controller.service
        self._settings: ServiceSettings = controller.settings

    def parse(self, text: str, *, in_plan: bool = False) -> Key:
        """Raises for a key that is not this controller's."""
        key = Key.parse(text, self._controller.main_kind)
        if not self._settings.covers(key.namespace):
            raise RpcError(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"the namespace {key.namespace} is outside this service's setting `namespaces`",
            )
        roots = [*self._controller.roots, *(self._controller.plan_roots if in_plan else ())]
        for root in roots:
            if root.kind == key.kind:
                return Key(key.namespace, root.kind, key.name)  # which has the version
        kinds = key_kinds(roots)
        if kinds and key.kind not in kinds:
            known = ", ".join(sorted(map(str, kinds)))
            raise InvalidInput(f"{self._controller.name} has no {key.kind} keys, only {known}")
        return key

    async def run(
        self,
        key: Key,
        dry_run: bool,
        parent: TraceContext,
        dispatch: pb.Dispatch | None,
        cache: GatewayCache | None = None,
        capture: Capture | None = None,
    ) -> pb.ReconcileResponse:
        attributes = {"oarlock.controller": self._controller.name, "oarlock.key": str(key)}
        with tracer.start_as_current_span(
            "reconcile", context=parent, kind=SpanKind.SERVER, attributes=attributes
        ) as span:
            response = await self._reconcile(key, dry_run, dispatch, cache, capture)
            if response.outcome != pb.OUTCOME_DONE:
                span.set_status(StatusCode.ERROR, response.summary)
        return response

    async def explain(self, key: Key) -> str:
        try:
            ctx = await self._in_time(self._open(key, dry_run=True))
            text = await self._in_time(self._controller.explain(ctx))
        except OarlockError as error:
            return describe(error)
        first, *rest = text.split("\n", _MOST_LINES - 1) if isinstance(text, Lines) else [text]
        lines = [f"{first} ({ctx.paused})" if ctx.paused else first, *rest]
        return "\n".join(one_line(line, 4000) for line in lines)

    async def _reconcile(
        self,
        key: Key,
        dry_run: bool,
        dispatch: pb.Dispatch | None,
        cache: GatewayCache | None,
        capture: Capture | None,
    ) -> pb.ReconcileResponse:
        response = pb.ReconcileResponse(key=str(key), trace_id=trace_id(), dry_run=dry_run)
        ctx: Context | None = None
        in_plan = bool(dispatch and dispatch.plan)

        async def run() -> Done:
            nonlocal ctx
            ctx = await self._open(key, dry_run, dispatch, cache)
            if capture:
                ctx = capture.begin(ctx)
            guarded = reconcile_for_plan if in_plan else reconcile_outside_plans
            return await guarded(self._controller.reconcile, ctx)

        try:
            done = await self._in_time(run())
        except Exception as error:
            terminal = isinstance(error, Terminal)
            response.outcome = pb.OUTCOME_TERMINAL if terminal else pb.OUTCOME_RETRY
            response.summary = describe(error)
            self._note_failure(key, error, preview=dry_run, in_plan=in_plan)
            if ctx and capture:
                capture.end(ctx, error)
        else:
            if ctx and capture:
                capture.end(ctx, done)
            response.outcome = pb.OUTCOME_DONE
            response.summary = one_line(done.summary or (ctx and ctx.summary()))
            response.converged = done.converged
            if done.requeue_after is not None:
                response.requeue_after.FromTimedelta(done.requeue_after)
        if ctx:
            _add_results(response, ctx)
        if not in_plan:
            self._count(response, ctx)
        return response

    async def _open(
        self,
        key: Key,
        dry_run: bool,
        dispatch: pb.Dispatch | None = None,
        cache: GatewayCache | None = None,
    ) -> Context:
        ctx = await self._context(key, dry_run, dispatch, cache)
        root = None if dispatch else pointing_root(self._controller.roots, key.kind)
        if root and (pointer := await ctx.object()) and (target := root.key_of(pointer)):
            return await self._context(target, dry_run)
        return ctx

    async def _context(
        self,
        key: Key,
        dry_run: bool,
        dispatch: pb.Dispatch | None = None,
        cache: GatewayCache | None = None,
    ) -> Context:
        return await self._service.context(
            key,
            caller="gateway" if dispatch else "",
            dry_run=dry_run,
            dispatch=dispatch,
            # A key from a reference can name any kind, Secret included.
            check_pause_now=self._declares(key.kind),
            cache=cache,
            read_object=self._controller.may_read(key.kind),
        )

    def _declares(self, kind: Kind) -> bool:
        controller = self._controller
        return (
            kind == controller.main_kind
            or any(root.kind == kind for root in controller.roots)
            or any(use.kind == kind for use in controller.reads)
        )

    async def _in_time(self, work: Awaitable[T]) -> T:
        limit = self._settings.reconcile_timeout
        try:
            async with asyncio.timeout(limit.total_seconds()) as deadline:
                return await work
        except TimeoutError:
            if not deadline.expired():
                raise
            raise Retry(
                f"no result within reconcile-timeout, {times.format_duration(limit)}"
            ) from None

    def _note_failure(self, key: Key, error: Exception, *, preview: bool, in_plan: bool) -> None:
        if in_plan:  # nothing real has failed
            return
        message = describe(error)
        if not isinstance(error, OarlockError):
            _panics.labels(self._controller.name).inc()
            log.error("reconcile crashed", key=str(key), error=message, exc_info=error)
        elif isinstance(error, Conflict):  # losing a race is how conditional writes work
            log.debug("reconcile lost a race", key=str(key), error=message)
            return
        else:
            log.warning("reconcile failed", key=str(key), error=message)
        if not preview:
            self.last_error = pb.Failure(key=str(key), message=message)
            self.last_error.time.GetCurrentTime()

    def _count(self, response: pb.ReconcileResponse, ctx: Context | None) -> None:
        outcome = pb.Outcome.Name(response.outcome).removeprefix("OUTCOME_").lower()
        _reconciles_with(self._controller.name, outcome, str(response.dry_run).lower()).inc()
        self._service.counters["reconciles"] += 1
        self._service.counters[f"reconciles_{outcome}"] += 1
        if response.changed and response.dry_run_reason:
            log.info("would write", key=response.key, what=ctx and ctx.summary())


def _add_results(response: pb.ReconcileResponse, ctx: Context) -> None:
    response.key = str(ctx.key)
    response.actions.extend(ctx.actions)
    response.changed = bool(ctx.actions)
    response.dry_run, response.dry_run_reason = ctx.dry_run, ctx.dry_run_reason
    response.paused = ctx.paused
    if ctx.attention is not None:
        response.reported = True
        response.attention.extend(item.to_proto() for item in bounded(ctx.attention))
    response.remarks.extend(each.to_proto(ctx.key) for each in remarks.bounded(ctx.remarks))
