"""BoostService: reads the stored figures, and a pod's record, for a caller who may see them."""

import asyncio
from collections.abc import Callable, Sequence

import grpc

from oarlock import POD, Key, Object, Service
from oarlock.errors import InvalidInput, OarlockError
from oarlock.keys import NAMESPACE, is_name, is_namespace
from oarlock.rpc.access import current_caller
from oarlock.rpc.handlers import Call, RpcError
from oarlock.util.shared_reads import SharedReads
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.decide.choice import EXEMPT_NAMESPACES, why_kept_out
from oarlock_cpu_boost.decide.figures.explanation import (
    explain_marked,
    explain_unmarked,
    not_boosted,
)
from oarlock_cpu_boost.decide.report.boost import boost_report
from oarlock_cpu_boost.figures.keeper import FigureKeeper
from oarlock_cpu_boost.figures.store import StoredFigures, read_all
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.figures.stored import BoostFigures
from oarlock_cpu_boost.model.kinds import BOOST, CLUSTER_BOOST

_MAX_PAGE = 500


class BoostServicer:
    def __init__(
        self,
        service: Service,
        boosts: KnownBoosts,
        figures: FigureKeeper,
        can_resize: Callable[[], bool],
    ) -> None:
        self._service = service
        self._boosts = boosts
        self._figures = figures
        self._can_resize = can_resize
        self._reads: SharedReads[StoredFigures] = SharedReads()

    async def ListBoosts(self, request: pb.ListBoostsRequest, _: Call) -> pb.ListBoostsResponse:
        namespace, caller = request.namespace, current_caller()
        if namespace and not is_namespace(namespace):
            raise InvalidInput(f"{namespace[:80]!r} is not a namespace's name")
        if request.page_size < 0:
            raise InvalidInput("page_size must not be negative")
        await caller.require_read(POD, namespace)
        await caller.require_read(BOOST, namespace)
        self._require_loaded()
        if not self._service.settings.covers(namespace):
            return pb.ListBoostsResponse(notes=[_not_covered(namespace)])

        found = self._boosts.for_namespace(namespace) if namespace else self._boosts.all()
        boosts = await _readable(found)
        stored = await self._reads.get((), self._read_figures)
        response = pb.ListBoostsResponse(notes=stored.problems)
        if len(boosts) < len(found):
            response.notes.append(f"{caller.name} may not list {CLUSTER_BOOST.name}s")

        scope = await self._namespace(namespace) if namespace else None
        wanted = [
            boost
            for boost in sorted(boosts, key=_position)
            if request.name in ("", boost.name)
            and _position(boost) > request.page_token
            and (not namespace or _concerns(boost, namespace, scope, stored.parts(boost.uid)))
        ]
        page = wanted[: min(request.page_size or _MAX_PAGE, _MAX_PAGE)]
        if len(page) < len(wanted):
            response.next_page_token = _position(page[-1])
        idle = {
            each.key: why_kept_out(each, scope) or self._idle(each.key.namespace or namespace)
            for each in page
        }
        reports = (_report(each, stored, namespace, idle[each.key]) for each in page)
        # The statistics of thousands of workloads would hold up admission.
        response.boosts.extend(await asyncio.to_thread(list, reports))
        return response

    async def ExplainPod(self, request: pb.ExplainPodRequest, _: Call) -> pb.ExplainPodResponse:
        namespace, settings = request.namespace, self._service.settings
        if not (is_namespace(namespace) and is_name(request.pod)):
            raise InvalidInput("give the namespace and the name of a pod")
        await current_caller().require_read(POD, namespace)
        if not settings.covers(namespace):
            return not_boosted("OtherInstall", _not_covered(namespace))
        pod = await self._service.kube.get(Key(namespace, POD, request.pod))
        if not pod:
            message = f"there is no pod {request.pod} in the namespace {namespace}"
            raise RpcError(grpc.StatusCode.NOT_FOUND, message)
        if answer := explain_marked(pod):
            return answer
        if namespace in (*EXEMPT_NAMESPACES, settings.system_namespace):
            return not_boosted("SystemNamespace", f"pods in {namespace} are never boosted")

        self._require_loaded()
        found = self._boosts.for_namespace(namespace)
        boosts = await _readable(found)
        idle = self._idle(namespace, pod)
        answer = explain_unmarked(pod, await self._namespace(namespace), boosts, idle)
        if len(boosts) < len(found):
            answer.message += f" (of the boosts that {current_caller().name} may list)"
        return answer

    async def _read_figures(self) -> StoredFigures:
        stored = await read_all(self._service)
        if not stored.problems and self._figures.needs_attention():
            stored.problems.append("the latest figures cannot be stored: see `oarlock status`")
        return stored

    def _require_loaded(self) -> None:
        if problem := self._service.not_ready():
            raise OarlockError(problem)

    async def _namespace(self, name: str) -> Object | None:
        return await self._service.kube.get(Key("", NAMESPACE, name))

    def _idle(self, namespace: str, *objects: Object) -> str:
        """Why a pod would now be admitted unchanged, whichever boost selects it."""
        if not self._can_resize():
            return "the API server does not offer pods/resize"
        return self._service.observing_reason or self._service.pause_reason(namespace, *objects)


async def _readable(boosts: Sequence[Boost]) -> list[Boost]:
    scopes = {(boost.key.kind, boost.key.namespace) for boost in boosts}
    allowed = {scope for scope in scopes if await current_caller().may_read(*scope)}
    return [boost for boost in boosts if (boost.key.kind, boost.key.namespace) in allowed]


def _not_covered(namespace: str) -> str:
    return f"the namespace {namespace} is not among the `namespaces` of this install"


def _position(boost: Boost) -> str:
    """Sorts the boosts, and is the token of the page that follows one."""
    return f"{boost.key.namespace} {boost.name}"


def _concerns(
    boost: Boost, namespace: str, scope: Object | None, parts: Sequence[BoostFigures]
) -> bool:
    if scope and boost.selects_namespace(scope):
        return True
    return any(each.workload.namespace == namespace for part in parts for each in part.workloads)


def _report(boost: Boost, stored: StoredFigures, namespace: str, idle: str) -> pb.BoostReport:
    parts = stored.parts(boost.uid)
    workloads = [
        figures
        for part in parts
        for figures in part.workloads
        if namespace in ("", figures.workload.namespace)
    ]
    report = boost_report(boost, workloads, namespace=namespace, idle=idle)
    report.dropped_workloads = sum(part.dropped_workloads for part in parts)
    if last_miss := max((part.last_miss_at for part in parts), default=0):
        report.last_miss_time.FromSeconds(last_miss)
    if not workloads and (report.dropped_workloads or last_miss or stored.problems):
        del report.findings[:]  # it may well have matched pods
    return report
