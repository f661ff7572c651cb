"""TransitionService."""

import asyncio
import math
import re
from datetime import timedelta

import grpc

from oarlock import Key, Terminal
from oarlock.errors import InvalidInput, describe
from oarlock.keys import POD, Object, is_name, is_namespace
from oarlock.objects import is_terminating
from oarlock.rpc.access import current_caller
from oarlock.rpc.handlers import Call, RpcError
from oarlock.service import Service
from oarlock.times import now
from oarlock.util.shared_reads import SharedReads
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.api.batcher import Desk
from oarlock_transition_rule.api.verdicts import Standing, as_stored, stay_in, transition_of
from oarlock_transition_rule.decide.availability import uid_of
from oarlock_transition_rule.decide.staging import Release, Request
from oarlock_transition_rule.evaluator import Pass, Passes
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.names import PRE_CHECK, RULE_SET
from oarlock_transition_rule.model.rule_set import RuleSet

_REQUEST_ID = re.compile(r"[A-Za-z0-9._:-]{1,63}")
_DEFAULT_TTL = timedelta(minutes=2)
_LONGEST_TTL = timedelta(hours=24)


class TransitionApi:
    def __init__(self, service: Service, passes: Passes, desk: Desk) -> None:
        self._service = service
        self._passes = passes
        self._desk = desk
        self._extensions = passes.environment.extensions
        self._looks: SharedReads[Pass | Standing | None] = SharedReads()

    async def Check(self, request: pb.CheckRequest, call: Call) -> pb.CheckResponse:
        pod, rule_sets = await self._find(request)
        results = await asyncio.gather(*map(self._look, rule_sets))
        plans = [result.plan for result in results if isinstance(result, Pass)]
        stages = (
            stage
            for stage in self._extensions.stage_names
            if self._extensions.marks(pod, stage)
            or any(stay_in(plan, uid_of(pod), stage) for plan in plans)
        )
        stage = request.stage or next(stages, "")
        standings = [
            as_stored(r.seen.rule_set, r.plan, pod, stage) if isinstance(r, Pass) else r
            for r in results
            if r
        ]
        return pb.CheckResponse(transition=transition_of(pod, stage, standings))

    async def RequestTransition(
        self, request: pb.RequestTransitionRequest, call: Call
    ) -> pb.RequestTransitionResponse:
        _check_request_id(request.request_id)
        until, stage = now().timestamp() + _ttl_seconds(request), request.stage or PRE_CHECK
        pod, rule_sets = await self._find(request)
        change = Request(uid_of(pod), stage, request.request_id, math.ceil(until))
        if is_terminating(pod):
            reason = "the pod is terminating"
            standings = [Standing(each, pb.VERDICT_NOT_IN_STAGE, reason) for each in rule_sets]
        else:
            standings = await self._desk.request(rule_sets, pod, change, current_caller().name)
        return pb.RequestTransitionResponse(transition=transition_of(pod, stage, standings))

    async def ReleaseTransition(
        self, request: pb.ReleaseTransitionRequest, call: Call
    ) -> pb.ReleaseTransitionResponse:
        _check_request_id(request.request_id)
        await self._admit(request.namespace)
        release = Release(request.request_id, request.pod_uid)
        holding = [r for r in await self._desk.rule_sets(request.namespace) if _holds(r, release)]
        caller = current_caller().name
        receipts = await asyncio.gather(
            *(self._desk.submit(Key.of(each.obj), release, caller) for each in holding)
        )
        for rule_set, receipt in zip(holding, receipts, strict=True):
            if receipt.not_stored:
                raise _precondition(f"{rule_set.name} keeps the request, as {receipt.not_stored}")
        return pb.ReleaseTransitionResponse(rule_sets=[rule_set.name for rule_set in holding])

    async def _admit(self, namespace: str) -> None:
        if not is_namespace(namespace):
            raise InvalidInput(f"namespace: {namespace[:80]!r} is not a namespace's name")
        if not self._service.settings.covers(namespace):
            raise _precondition(
                f"the namespace {namespace} is outside this service's setting `namespaces`"
            )
        for kind in (POD, RULE_SET):
            await current_caller().require_read(kind, namespace)

    async def _find(
        self, request: pb.CheckRequest | pb.RequestTransitionRequest
    ) -> tuple[Object, list[RuleSet]]:
        """The pod, and the rule sets that select it."""
        await self._admit(request.namespace)
        if not is_name(request.pod) or len(request.pod) > 253:
            raise InvalidInput(f"pod: {request.pod[:80]!r} is not a pod's name")
        if request.stage not in ("", *self._extensions.stage_names):
            known = ", ".join(self._extensions.stage_names)
            raise InvalidInput(f"stage: {request.stage[:80]!r} is not one of {known}")
        pod, rule_sets = await asyncio.gather(
            self._service.kube.get(Key(request.namespace, POD, request.pod)),
            self._desk.rule_sets(request.namespace),
        )
        name = f"{request.namespace}/{request.pod}"
        if not pod:
            raise RpcError(grpc.StatusCode.NOT_FOUND, f"there is no pod {name}")
        if request.uid not in ("", uid_of(pod)):
            raise _precondition(f"the pod {name} has the UID {uid_of(pod)}, not {request.uid[:40]}")
        return pod, [rule_set for rule_set in rule_sets if rule_set.selects(pod)]

    async def _look(self, rule_set: RuleSet) -> Pass | Standing | None:
        return await self._looks.get(Key.of(rule_set.obj), lambda: self._evaluate(rule_set))

    async def _evaluate(self, rule_set: RuleSet) -> Pass | Standing | None:
        """Reads the rule set anew, since later callers share the result."""
        ctx = await self._service.context(Key.of(rule_set.obj), dry_run=True, ignore_pause=True)
        try:
            async with self._passes.read_only_turns:
                return await self._passes.evaluate(ctx, await ctx.object(), live=True, grant=False)
        except Terminal as doubt:
            return Standing.pending(rule_set, describe(doubt))


def _holds(rule_set: RuleSet, release: Release) -> bool:
    try:
        return any(map(release.covers, (read_ledger(rule_set.obj) or Ledger()).entries))
    except Terminal:
        return False


def _check_request_id(text: str) -> None:
    if not _REQUEST_ID.fullmatch(text):
        raise InvalidInput(
            f"request_id: {text[:80]!r} is not 1 to 63 letters, digits, '.', '_', ':' or '-'"
        )


def _ttl_seconds(request: pb.RequestTransitionRequest) -> float:
    if not request.HasField("ttl"):
        return _DEFAULT_TTL.total_seconds()
    seconds = request.ttl.seconds + request.ttl.nanos / 1e9
    if not 1 <= seconds <= _LONGEST_TTL.total_seconds():
        raise InvalidInput(f"ttl: {seconds:g}s is not between 1s and 24h")
    return seconds


def _precondition(message: str) -> RpcError:
    return RpcError(grpc.StatusCode.FAILED_PRECONDITION, message)
