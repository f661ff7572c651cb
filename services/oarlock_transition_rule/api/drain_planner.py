"""Answers PlanDrain: finds the nodes and their pods, and has each namespace's drain played."""

import asyncio
import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import grpc

from oarlock import NAMESPACE, POD, Context, Key, Object, Service
from oarlock.errors import InvalidInput, OarlockError, describe
from oarlock.keys import is_name, is_namespace
from oarlock.objects import is_terminating, labels
from oarlock.rpc.access import current_caller
from oarlock.rpc.handlers import RpcError
from oarlock.selectors import Selector
from oarlock.util.time_slices import TimeSlice
from oarlock.v1 import transition_pb2 as pb
from oarlock_transition_rule.api.drain_answer import DrainAnswer
from oarlock_transition_rule.api.router import RequestRouter
from oarlock_transition_rule.decide.drain.facts import NamespaceFacts
from oarlock_transition_rule.decide.drain.kubectl import treatment_of
from oarlock_transition_rule.decide.drain.placement import NODE_FIELDS, Nodes
from oarlock_transition_rule.decide.drain.pod_budgets import PodBudget
from oarlock_transition_rule.decide.drain.waves import NamespaceDrain
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.model.names import NODE, POD_BUDGET
from oarlock_transition_rule.model.namespaces import why_unguarded
from oarlock_transition_rule.model.pods import name_of
from oarlock_transition_rule.model.rule_set import RuleSet, guarded_routes
from oarlock_transition_rule.store.drain_reads import read_daemon_sets, read_drained_pods, with_pods

MOST_NODES = 500
MOST_PODS = 5000
MOST_PLANS = 4
"""Under way in one replica."""
MOST_SECONDS = 300
_LONGEST_SELECTOR = 4096

Holder = TypeVar("Holder", PodBudget, RuleSet)


class _Denied(OarlockError):
    """The caller may not list something that holds a namespace's pods."""


class DrainPlanner:
    def __init__(self, service: Service, router: RequestRouter, environment: Environment) -> None:
        self._service, self._router, self._environment = service, router, environment
        self._plans = 0
        self._one_namespace = asyncio.Lock()
        """Plans take turns, so that together they hold no more pods and time than one."""

    async def plan(self, request: pb.PlanDrainRequest) -> pb.PlanDrainResponse:
        _check(request)
        if self._plans >= MOST_PLANS:
            message = f"{MOST_PLANS} drains are being planned already: try again"
            raise RpcError(grpc.StatusCode.UNAVAILABLE, message)
        self._plans += 1
        try:
            async with asyncio.timeout(MOST_SECONDS):
                return await self._plan(request)
        except TimeoutError:
            raise InvalidInput(f"the plan takes over {MOST_SECONDS}s: plan fewer nodes") from None
        finally:
            self._plans -= 1

    async def _plan(self, request: pb.PlanDrainRequest) -> pb.PlanDrainResponse:
        caller, now = current_caller(), self._service.clock().timestamp()
        if request.namespace:
            await caller.require_read(POD, request.namespace)
        if request.node_selector:
            await caller.require_read(NODE, "")
        pod_selector = _selector("pod_selector", request.pod_selector)
        all_nodes = await self._context("").list(NODE, fields=NODE_FIELDS)
        sees_nodes = await caller.may_read(NODE, "")
        drained = _drained(request, all_nodes, sees_nodes)
        pods = await read_drained_pods(
            self._service.kube, drained, request.namespace, pod_selector, MOST_PODS
        )
        if len(pods) > MOST_PODS:
            raise InvalidInput(f"the nodes have over {MOST_PODS} pods: plan fewer nodes")

        nodes = Nodes(all_nodes, set(drained), request.new_nodes)
        answer = DrainAnswer(request, drained, now)
        if not sees_nodes:
            answer.assume("The nodes exist. You may not list nodes, so that was not checked.")
        elif not nodes.any_left:
            answer.warn("No schedulable node is left, so no replacement can start.")
        by_namespace = collections.defaultdict(list)
        for pod in pods:
            by_namespace[pod["metadata"]["namespace"]].append(pod)
        for namespace, own in sorted(by_namespace.items()):
            if await caller.may_read(POD, namespace):
                async with self._one_namespace:
                    await self._plan_namespace(self._context(namespace), own, nodes, answer, now)
            else:
                answer.leave_out("the nodes have pods that you may not list", denied=True)
        return answer.response()

    async def _plan_namespace(
        self, ctx: Context, pods: Sequence[Object], nodes: Nodes, answer: DrainAnswer, now: float
    ) -> None:
        """One that cannot be planned becomes a gap, and stops no other."""
        namespace, evicted = ctx.key.namespace, list(pods)
        try:
            daemon_sets = await read_daemon_sets(ctx, pods)
            evicted = answer.add_pods([(pod, treatment_of(pod, daemon_sets)) for pod in pods])
            facts = await self._facts(ctx, evicted, answer) if evicted else NamespaceFacts(())
            drain = NamespaceDrain(facts, nodes, self._environment, now)
            await _in_pieces(drain.play())
        except OarlockError as error:
            message = f"the namespace {namespace}: {describe(error)}"
            answer.leave_out(message, evicted, denied=isinstance(error, _Denied))
        else:
            answer.add_forecast(namespace, drain.forecast)

    async def _facts(
        self, ctx: Context, evicted: Sequence[Object], answer: DrainAnswer
    ) -> NamespaceFacts:
        name, caller = ctx.key.namespace, current_caller()
        namespace, all_budgets, all_rule_sets = await asyncio.gather(
            ctx.get(NAMESPACE, name, namespace=""),
            ctx.list(POD_BUDGET),
            self._router.rule_sets(name),
        )
        if not namespace or is_terminating(namespace):  # its pods are deleted whatever holds them
            return NamespaceFacts(evicted)
        budgets = [each.obj for each in await _selecting(map(PodBudget, all_budgets), evicted)]
        enforced = []
        for rule_set in await _selecting(all_rule_sets, evicted):
            if not (reason := self._why_not_enforced(rule_set, namespace)):
                enforced.append(rule_set)
            elif await caller.may_read(rule_set.kind, name):
                answer.warn(f"{rule_set} in {name} holds no eviction: {reason}.")
        for kind in dict.fromkeys([*(POD_BUDGET for _ in budgets), *(r.kind for r in enforced)]):
            if not await caller.may_read(kind, name):
                raise _Denied(f"{caller.name} may not list {kind} there")
        if enforced and not self._service.settings.covers(name):
            raise OarlockError(
                "it has rule sets and is outside the setting `namespaces`, "
                "so ask the install that guards it"
            )
        pauses = {}
        for rule_set in enforced:
            own = await self._service.context(Key.of(rule_set.obj), dry_run=True)
            pauses[str(rule_set)] = own.dry_run_reason
        facts = NamespaceFacts(evicted, pod_budgets=budgets, rule_sets=enforced, pauses=pauses)
        if not (budgets or enforced):
            return facts
        return await with_pods(ctx, self._service.kube, facts, self._environment.extensions)

    def _why_not_enforced(self, rule_set: RuleSet, namespace: Object) -> str:
        if "eviction" not in guarded_routes(rule_set.obj):
            return "it does not guard evictions"
        name, observing = name_of(namespace), self._service.observing_reason
        if observing and self._service.settings.covers(name):
            return f"transition-rule only observes, as {observing}"
        return why_unguarded(name, namespace, self._environment.system_namespace)

    def _context(self, namespace: str) -> Context:
        """It reads live, and can write nothing."""
        key = Key(namespace, POD, "drain")
        return Context(**self._service.context_arguments(key, caller="", dry_run=True))


async def _in_pieces(work: Iterable[None]) -> None:
    """Rests as long as it works. Merely giving way would slow each of an eviction's many steps."""
    loop = asyncio.get_running_loop()
    began, piece = loop.time(), TimeSlice()
    for _ in work:
        if piece.is_over():
            await asyncio.sleep(loop.time() - began)
            began, piece = loop.time(), TimeSlice()


async def _selecting(holders: Iterable[Holder], pods: Sequence[Object]) -> list[Holder]:
    """Those that select any of the pods."""
    found = []

    def search() -> Iterator[None]:
        for each in holders:
            if any(map(each.selects, pods)):
                found.append(each)
            yield

    await _in_pieces(search())
    return found


def _check(request: pb.PlanDrainRequest) -> None:
    if bool(request.nodes) == bool(request.node_selector.strip()):
        raise InvalidInput("set either nodes or node_selector")
    if len(request.nodes) > MOST_NODES:
        raise InvalidInput(f"{len(request.nodes)} nodes are over a plan's limit of {MOST_NODES}")
    for name in request.nodes:
        if not (is_name(name) and len(name) <= 253) or set(name) & set(",=\\"):
            raise InvalidInput(f"nodes: {name[:80]!r} is not a node's name")
    if request.namespace and not is_namespace(request.namespace):
        raise InvalidInput(f"namespace: {request.namespace[:80]!r} is not a namespace's name")


def _selector(field: str, text: str) -> Selector:
    if len(text) > _LONGEST_SELECTOR:
        raise InvalidInput(f"{field} has over {_LONGEST_SELECTOR} characters")
    try:
        return Selector.parse(text)
    except InvalidInput as error:
        raise InvalidInput(f"{field}: {error}") from None


def _drained(request: pb.PlanDrainRequest, nodes: Sequence[Object], sees_nodes: bool) -> list[str]:
    """The names, sorted. A caller that may not list nodes does not learn which exist."""
    if request.nodes:
        if sees_nodes and (unknown := set(request.nodes) - set(map(name_of, nodes))):
            raise RpcError(grpc.StatusCode.NOT_FOUND, f"there is no node {min(unknown)}")
        return sorted(set(request.nodes))
    selector = _selector("node_selector", request.node_selector)
    names = [name_of(node) for node in nodes if selector.matches(labels(node))]
    if not names:
        raise RpcError(grpc.StatusCode.NOT_FOUND, f"no node matches {request.node_selector[:200]}")
    if len(names) > MOST_NODES:
        raise InvalidInput(f"{len(names)} nodes are over a plan's limit of {MOST_NODES}")
    return names
