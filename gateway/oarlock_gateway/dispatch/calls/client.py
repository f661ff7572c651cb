"""One reconcile on one replica, by its stream if it has one and else by a call."""

import grpc
from opentelemetry.trace import SpanKind

from oarlock import limits
from oarlock.errors import OarlockError, describe, one_line
from oarlock.host.quick_spans import QuickSpan
from oarlock.host.tracing import trace_headers, trace_id
from oarlock.keys import Key
from oarlock.rpc.channels import Peer, rpc_message
from oarlock.rpc.handlers import RpcError
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.controller_pb2_grpc import ControllerServiceStub
from oarlock.v1.dispatch_pb2 import StreamRun
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.causes import Cause
from oarlock_gateway.dispatch import metrics
from oarlock_gateway.dispatch.calls.description import Description
from oarlock_gateway.dispatch.calls.open_runs import OpenRun, OpenRuns
from oarlock_gateway.dispatch.calls.replicas import Replica
from oarlock_gateway.dispatch.calls.reported_writes import ReportedWrites
from oarlock_gateway.dispatch.calls.writes import WriteAuthors
from oarlock_gateway.dispatch.keys.dependencies import RunDependencies
from oarlock_gateway.dispatch.keys.pauses import Pauses
from oarlock_gateway.dispatch.keys.roots import RootKeys
from oarlock_gateway.dispatch.streams.guesses import QueryGuesses
from oarlock_gateway.dispatch.streams.reads import StreamReads
from oarlock_gateway.dispatch.streams.stream import DispatchStream

_DEADLINE_MARGIN_SECONDS = 2.0
"""Lets a service report its own timeout, with the actions it had taken."""

_TERMINAL_CODES = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION)
REPLICA_FAILURE_CODES = (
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
        cache: Cache,
        root_keys: RootKeys,
        pauses: Pauses,
        open_runs: OpenRuns,
        authors: WriteAuthors,
        reported_writes: ReportedWrites,
    ) -> None:
        self._controller = controller
        self._cache = cache
        self._guesses = QueryGuesses()
        self._root_keys = root_keys
        self._pauses = pauses
        self._open_runs = open_runs
        self._authors = authors
        self._reported_writes = reported_writes

    async def reconcile(
        self,
        replica: Replica,
        description: Description,
        key: Key,
        cause: Cause,
        dependencies: RunDependencies | None,
    ) -> pb.ReconcileResponse:
        """Call the replica under the current span. Raises ReplicaFailed.

        dependencies: gets each query that the run makes. Without it, the call is a preview.
        """
        attributes = {
            "oarlock.controller": self._controller,
            "oarlock.key": str(key),
            "server.address": replica.peer.address,
        }
        stream = replica.stream() if dependencies and description.message.dispatch_stream else None
        track = dependencies.track if dependencies else lambda query: None
        run = OpenRun(description.watch_options, track, stream.grants if stream else None)
        with (
            QuickSpan("dispatch", attributes, SpanKind.CLIENT) as span,
            self._open_runs.open(run) as run_id,
        ):
            dispatch = self._dispatch_message(key, run_id, run)
            request = pb.ReconcileRequest(
                key=str(key), dry_run=not dependencies or bool(dispatch.paused), dispatch=dispatch
            )
            try:
                if stream and dependencies:
                    response = await self._stream(stream, description, request, dependencies)
                else:
                    response = await call_reconcile(replica.peer, description, request)
            except RpcError as error:
                response = await self._judge_failure(replica, description, error)
            _fill_in(response, request)
            if response.outcome != pb.OUTCOME_DONE:
                span.fail(response.summary)
            # Looked up last, since an event can arrive before the response that reports its write.
            if author := self._authors.author_of(cause):
                span.link(author)
            self._authors.remember(response, span.get_span_context())
        if not description.message.journal:
            self._reported_writes.add(self._controller, request, response, self._cache)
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

    async def _stream(
        self,
        stream: DispatchStream,
        description: Description,
        request: pb.ReconcileRequest,
        dependencies: RunDependencies,
    ) -> pb.ReconcileResponse:
        key = dependencies.key
        state = dependencies.states.get_or_create(key)
        likely = self._guesses.guess(key) if state.likely_queries is None else state.likely_queries
        reads = StreamReads(self._cache, description.watch_options, stream.grants, dependencies)
        used = None
        try:
            run = StreamRun(request=request, reads_ahead=reads.send_ahead(likely))
            headers = trace_headers()
            run.traceparent = headers.get("traceparent", "")
            run.tracestate = headers.get("tracestate", "")
            result = await stream.run(run, reads.answer, _deadline(description))
            used = result.used_reads_ahead
        finally:
            reads.settle(used)
        state.likely_queries = tuple(reads.worth_sending_ahead)
        self._guesses.learn(key, state.likely_queries)
        return result.response

    async def _judge_failure(
        self, replica: Replica, description: Description, error: RpcError
    ) -> pb.ReconcileResponse:
        """The key's outcome after a failed call. Raises ReplicaFailed if it is not the key's."""
        address, problem = replica.peer.address, describe(error)
        if error.code in REPLICA_FAILURE_CODES:
            replica.report_down(problem)
            raise ReplicaFailed(f"{address}: {problem}") from None
        if error.code is grpc.StatusCode.DEADLINE_EXCEEDED:
            await replica.probe()
            if not replica.ready:
                raise ReplicaFailed(f"{address}: {replica.problem}") from None
            metrics.timeouts.labels(self._controller).inc()
            problem = f"no result in {description.timeout:g} s"
        outcome = pb.OUTCOME_TERMINAL if error.code in _TERMINAL_CODES else pb.OUTCOME_RETRY
        return pb.ReconcileResponse(outcome=outcome, summary=problem)


async def call_reconcile(
    peer: Peer, description: Description, request: pb.ReconcileRequest
) -> pb.ReconcileResponse:
    try:
        response: pb.ReconcileResponse = await peer.stub(ControllerServiceStub).Reconcile(
            request, metadata=peer.metadata(), timeout=_deadline(description)
        )
    except grpc.aio.AioRpcError as error:
        raise RpcError(error.code(), rpc_message(error)) from None
    return response


def _deadline(description: Description) -> float:
    return description.timeout + _DEADLINE_MARGIN_SECONDS


def _fill_in(response: pb.ReconcileResponse, request: pb.ReconcileRequest) -> None:
    """Fill in what a controller written without the SDK may leave out."""
    response.key = request.key
    response.summary = one_line(response.summary)
    response.trace_id = response.trace_id or trace_id()
    response.dry_run |= request.dry_run
    response.paused = response.paused or request.dispatch.paused
    response.dry_run_reason = response.dry_run_reason or response.paused
