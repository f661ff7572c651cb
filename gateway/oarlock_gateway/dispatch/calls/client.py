"""One Reconcile call to one replica."""

from collections.abc import Callable

import grpc
from opentelemetry.trace import SpanKind, StatusCode

from oarlock import limits
from oarlock.errors import OarlockError, one_line
from oarlock.host.tracing import trace_id, tracer
from oarlock.keys import Key
from oarlock.queries import Query
from oarlock.rpc.channels import rpc_message
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.controller_pb2_grpc import ControllerServiceStub
from oarlock_gateway.causes import Cause
from oarlock_gateway.dispatch import metrics
from oarlock_gateway.dispatch.calls.description import Description
from oarlock_gateway.dispatch.calls.open_runs import OpenRun, OpenRuns
from oarlock_gateway.dispatch.calls.replicas import Replica
from oarlock_gateway.dispatch.calls.writes import WriteAuthors
from oarlock_gateway.dispatch.keys.pauses import Pauses
from oarlock_gateway.dispatch.keys.roots import RootKeys

_DEADLINE_MARGIN_SECONDS = 2.0
"""Lets a service report its own timeout, with the actions it had taken."""

_TERMINAL_CODES = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION)
_REPLICA_FAILURE_CODES = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
)


class ReplicaFailed(OarlockError):
    """The replica failed, not the key."""


class ReconcileClient:
    def __init__(
        self,
        controller: str,
        root_keys: RootKeys,
        pauses: Pauses,
        open_runs: OpenRuns,
        authors: WriteAuthors,
    ) -> None:
        self._controller = controller
        self._root_keys = root_keys
        self._pauses = pauses
        self._open_runs = open_runs
        self._authors = authors

    async def reconcile(
        self,
        replica: Replica,
        description: Description,
        key: Key,
        cause: Cause,
        track: Callable[[Query], None] | None,
    ) -> pb.ReconcileResponse:
        """Call the replica under the current span. Raises ReplicaFailed.

        track: gets each query that the run makes. Without it, the call is a preview.
        """
        attributes = {
            "oarlock.controller": self._controller,
            "oarlock.key": str(key),
            "server.address": replica.peer.address,
        }
        run = OpenRun(description.watch_options, track or (lambda query: None))
        with (
            tracer.start_as_current_span(
                "dispatch", kind=SpanKind.CLIENT, attributes=attributes
            ) as span,
            self._open_runs.open(run) as run_id,
        ):
            dispatch = self._dispatch_message(key, run_id, run)
            request = pb.ReconcileRequest(
                key=str(key), dry_run=not track or bool(dispatch.paused), dispatch=dispatch
            )
            response = await self._call(replica, request, description.timeout)
            _fill_in(response, request)
            if response.outcome != pb.OUTCOME_DONE:
                span.set_status(StatusCode.ERROR, response.summary)
            # Looked up last, since an event can arrive before the response that reports its write.
            if author := self._authors.author_of(cause):
                span.add_link(author)
            self._authors.remember(response, span.get_span_context())
        return response

    def _dispatch_message(self, key: Key, run_id: str, run: OpenRun) -> pb.Dispatch:
        """What the gateway can tell the service, to save it reads."""
        known, entry, query = self._root_keys.own_object(key)
        if query:
            run.track(query)
        dispatch = pb.Dispatch(
            run_id=run_id,
            paused=self._pauses.of_key(self._controller, key, entry),
            pause_checked=known and self._pauses.known,
        )
        if known and not entry:
            dispatch.object = "null"
        elif entry and not entry.unreadable and len(entry.json) <= limits.BATCH_BYTES:
            dispatch.object = entry.json.decode()
        return dispatch

    async def _call(
        self, replica: Replica, request: pb.ReconcileRequest, timeout: float
    ) -> pb.ReconcileResponse:
        peer = replica.peer
        try:
            response: pb.ReconcileResponse = await peer.stub(ControllerServiceStub).Reconcile(
                request, metadata=peer.metadata(), timeout=timeout + _DEADLINE_MARGIN_SECONDS
            )
        except grpc.aio.AioRpcError as error:
            problem = rpc_message(error)
            if error.code() in _REPLICA_FAILURE_CODES:
                replica.report_down(problem)
                raise ReplicaFailed(f"{peer.address}: {problem}") from None
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                await replica.probe()
                if not replica.ready:
                    raise ReplicaFailed(f"{peer.address}: {replica.problem}") from None
                metrics.timeouts.labels(self._controller).inc()
                problem = f"no result in {timeout:g} s"
            outcome = pb.OUTCOME_TERMINAL if error.code() in _TERMINAL_CODES else pb.OUTCOME_RETRY
            return pb.ReconcileResponse(outcome=outcome, summary=problem)
        return response


def _fill_in(response: pb.ReconcileResponse, request: pb.ReconcileRequest) -> None:
    """Fill in what a controller written without the SDK may leave out."""
    response.key = request.key
    response.summary = one_line(response.summary)
    response.trace_id = response.trace_id or trace_id()
    response.dry_run |= request.dry_run
    response.paused = response.paused or request.dispatch.paused
    response.dry_run_reason = response.dry_run_reason or response.paused
