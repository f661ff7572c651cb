"""The gRPC TransitionService."""

import asyncio
import math
import re
from collections.abc import Sequence
from datetime import timedelta

import grpc

from oarlock import Key, Service, Terminal
from oarlock.errors import InvalidInput, describe
from oarlock.fields import dig
from oarlock.keys import POD, Object, is_name, is_namespace
from oarlock.objects import is_terminating, labels
from oarlock.rpc.access import current_caller
from oarlock.rpc.handlers import Call, RpcError
from oarlock.util.shared_reads import SharedReads
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.api.batcher import ChangeBatcher
from oarlock_transition_rule.api.drain_planner import DrainPlanner
from oarlock_transition_rule.api.router import RequestRouter
from oarlock_transition_rule.api.verdicts import RuleSetVerdict, transition_of, verdict_as_stored
from oarlock_transition_rule.decide.plan import Evaluation
from oarlock_transition_rule.evaluator import Evaluator
from oarlock_transition_rule.model.changes import Release, Request
from oarlock_transition_rule.model.ledger import Ledger, read_ledger, readable_ledger
from oarlock_transition_rule.model.names import POLICY, PRE_CHECK, RULE_SET, SURGE_KEY
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.rule_set import RuleSet

_REQUEST_ID = re.compile(r"[A-Za-z0-9._:-]{1,63}")
_DEFAULT_TTL = timedelta(minutes=2)
_LONGEST_TTL = timedelta(hours=24)

_Checked = Evaluation | RuleSetVerdict | None
"""A rule set's evaluation, or the verdict if it cannot be evaluated, or None if it has gone."""


class TransitionServicer:
    def __init__(
        self, service: Service, evaluator: Evaluator, router: RequestRouter, batcher: ChangeBatcher
    ) -> None:
        self._service = service
        self._evaluator = evaluator
        self._router = router
        self._batcher = batcher
        self._extensions = evaluator.environment.extensions
        self._checks: SharedReads[_Checked] = SharedReads()
        self._drains = DrainPlanner(service, router, evaluator.environment)

    async def Check(self, request: pb.CheckRequest, call: Call) -> pb.CheckResponse:
        pod, rule_sets = await self._find(request)
        if not (request.stage or self._may_be_in_a_stage(pod, rule_sets)):
            idle = [RuleSetVerdict.not_in_stage(rule_set) for rule_set in rule_sets]
            return pb.CheckResponse(transition=transition_of(pod, "", idle))
        results = await asyncio.gather(*map(self._check, rule_sets))
        evaluations = [result for result in results if isinstance(result, Evaluation)]
        stage = request.stage or self._current_stage(pod, evaluations)
        verdicts = []
        for rule_set, result in zip(rule_sets, results, strict=True):
            if not self._has_stage(rule_set, stage):
                continue
            if isinstance(result, Evaluation):
                verdict = verdict_as_stored(result.snapshot.rule_set, result.plan, pod, stage)
                verdicts.append(verdict.as_of(self._service.clock().timestamp()))
            elif result:
                verdicts.append(result)
        return pb.CheckResponse(transition=transition_of(pod, stage, verdicts))

    async def RequestTransition(
        self, request: pb.RequestTransitionRequest, call: Call
    ) -> pb.RequestTransitionResponse:
        _check_request_id(request.request_id)
        until = math.ceil(self._service.clock().timestamp() + _ttl_seconds(request))
        stage = request.stage or PRE_CHECK
        pod, rule_sets = await self._find(request)
        change = Request(uid_of(pod), stage, request.request_id, until)
        if is_terminating(pod):
            reason = "the pod is terminating"
            verdicts = [RuleSetVerdict(each, pb.VERDICT_NOT_IN_STAGE, reason) for each in rule_sets]
        else:
            verdicts = await self._router.request(rule_sets, pod, change, current_caller().name)
        return pb.RequestTransitionResponse(transition=transition_of(pod, stage, verdicts))

    async def ReleaseTransition(
        self, request: pb.ReleaseTransitionRequest, call: Call
    ) -> pb.ReleaseTransitionResponse:
        _check_request_id(request.request_id)
        await self._authorize(request.namespace)
        release = Release(request.request_id, request.pod_uid)
        rule_sets = await self._router.rule_sets(request.namespace)
        holding = [rule_set for rule_set in rule_sets if _has_request(rule_set, release)]
        await _authorize_policies(holding, request.namespace)
        caller = current_caller().name
        results = await asyncio.gather(
            *(self._batcher.submit(Key.of(each.obj), release, caller) for each in holding)
        )
        for rule_set, result in zip(holding, results, strict=True):
            if reason := result.not_stored_reason:
                raise _failed_precondition(f"{rule_set} keeps the request, as {reason}")
        holding.sort(key=lambda rule_set: rule_set.name)
        return pb.ReleaseTransitionResponse(
            rule_sets=[rule_set.name for rule_set in holding],
            kinds=[rule_set.kind.name for rule_set in holding],
        )

    async def PlanDrain(self, request: pb.PlanDrainRequest, call: Call) -> pb.PlanDrainResponse:
        return await self._drains.plan(request)

    async def _authorize(self, namespace: str) -> None:
        """Raises unless the service covers it, and the caller may read its pods and rule sets."""
        if not is_namespace(namespace):
            raise InvalidInput(f"namespace: {namespace[:80]!r} is not a namespace's name")
        if not self._service.settings.covers(namespace):
            raise _failed_precondition(
                f"the namespace {namespace} is outside this service's setting `namespaces`"
            )
        for kind in (POD, RULE_SET):
            await current_caller().require_read(kind, namespace)

    async def _find(
        self, request: pb.CheckRequest | pb.RequestTransitionRequest
    ) -> tuple[Object, list[RuleSet]]:
        """The pod, and the rule sets that select it."""
        await self._authorize(request.namespace)
        if not is_name(request.pod) or len(request.pod) > 253:
            raise InvalidInput(f"pod: {request.pod[:80]!r} is not a pod's name")
        if request.stage not in ("", *self._extensions.stage_names):
            known = ", ".join(self._extensions.stage_names)
            raise InvalidInput(f"stage: {request.stage[:80]!r} is not one of {known}")
        pod, rule_sets = await asyncio.gather(
            self._service.kube.get(Key(request.namespace, POD, request.pod)),
            self._router.rule_sets(request.namespace),
        )
        name = f"{request.namespace}/{request.pod}"
        if not pod:
            raise RpcError(grpc.StatusCode.NOT_FOUND, f"there is no pod {name}")
        if request.uid not in ("", uid_of(pod)):
            raise _failed_precondition(
                f"the pod {name} has the UID {uid_of(pod)}, not {request.uid[:40]}"
            )
        found = [r for r in rule_sets if r.selects(pod) and self._has_stage(r, request.stage)]
        await _authorize_policies(found, request.namespace)
        return pod, found

    def _has_stage(self, rule_set: RuleSet, stage: str) -> bool:
        """A policy has nothing to say about any stage but PreCheck."""
        return stage in ("", *rule_set.stages(self._extensions))

    def _may_be_in_a_stage(self, pod: Object, rule_sets: Sequence[RuleSet]) -> bool:
        """Most pods are in none, and need no evaluation, which lists all the selected pods."""
        return (
            SURGE_KEY in labels(pod)
            or any(self._extensions.marks(pod, stage) for stage in self._extensions.stage_names)
            or any(_may_have_entry(rule_set, pod) for rule_set in rule_sets)
        )

    def _current_stage(self, pod: Object, evaluations: Sequence[Evaluation]) -> str:
        """The first that the pod is in; empty if there is none."""
        for stage in self._extensions.stage_names:
            if self._extensions.marks(pod, stage):
                return stage
            if any(evaluation.plan.find(uid_of(pod), stage) for evaluation in evaluations):
                return stage
        return ""

    async def _check(self, rule_set: RuleSet) -> _Checked:
        return await self._checks.get(Key.of(rule_set.obj), lambda: self._evaluate(rule_set))

    async def _evaluate(self, rule_set: RuleSet) -> _Checked:
        """Reads the rule set anew, since later callers share the result."""
        ctx = await self._service.context(Key.of(rule_set.obj), dry_run=True, ignore_pause=True)
        try:
            async with self._evaluator.read_only_limit:
                obj = await ctx.object()
                return await self._evaluator.evaluate(ctx, obj, live=True, grant=False)
        except Terminal as error:
            return RuleSetVerdict.pending(rule_set, describe(error))


async def _authorize_policies(rule_sets: Sequence[RuleSet], namespace: str) -> None:
    """Only where one is concerned, so that callers who know nothing of policies keep working."""
    if any(rule_set.is_policy for rule_set in rule_sets):
        await current_caller().require_read(POLICY, namespace)


def _may_have_entry(rule_set: RuleSet, pod: Object) -> bool:
    try:
        ledger = read_ledger(rule_set.obj)
    except Terminal:  # the evaluation reports it
        return True
    if ledger is None:  # it would be rebuilt from these
        return bool(dig(rule_set.obj, "status", "details"))
    return any(entry.uid == uid_of(pod) for entry in ledger.entries)


def _has_request(rule_set: RuleSet, release: Release) -> bool:
    ledger = readable_ledger(rule_set.obj) or Ledger()
    return any(release.covers(entry) for entry in ledger.entries)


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


def _failed_precondition(message: str) -> RpcError:
    return RpcError(grpc.StatusCode.FAILED_PRECONDITION, message)
