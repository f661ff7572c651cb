"""Puts one pod's request to several rule sets, for the guard and for gRPC."""

import dataclasses
from collections.abc import Sequence

from oarlock import Key, Object, Retry, Service, Terminal
from oarlock.errors import describe
from oarlock_transition_rule import metrics
from oarlock_transition_rule.api.batcher import ChangeBatcher
from oarlock_transition_rule.api.repeater import RefusalRepeater
from oarlock_transition_rule.api.rule_set_lists import RuleSetLists
from oarlock_transition_rule.api.verdicts import (
    RuleSetVerdict,
    first_refusal,
    verdict_after_request,
)
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.decide.policy.asking_order import asking_order, needs_approvals
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.policy.disruption_approvals import newest_approvals
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.store.disruption_approvals import approvals_of_pod


class RequestRouter:
    def __init__(
        self,
        service: Service,
        environment: Environment,
        batcher: ChangeBatcher,
        repeater: RefusalRepeater,
    ) -> None:
        self._kube = service.kube
        self._clock = service.clock
        self._environment = environment
        self._batcher = batcher
        self._repeater = repeater
        self._lists = RuleSetLists(service.kube, environment.skipped_types)

    async def rule_sets(self, namespace: str) -> list[RuleSet]:
        return await self._lists.of(namespace)

    async def request(
        self,
        rule_sets: Sequence[RuleSet],
        pod: Object,
        request: Request,
        caller: str,
        *,
        dry_run: bool = False,
    ) -> list[RuleSetVerdict]:
        """Ask each rule set only once all before it have passed the pod, so none can deadlock."""
        approvals = await approvals_of_pod(self._kube, pod) if needs_approvals(rule_sets) else []
        order = asking_order(
            rule_sets,
            pod,
            request.stage,
            lambda policy: newest_approvals(approvals, policy),
            self._environment.extensions,
            self._clock().timestamp(),
        )
        ordered = list(order.by_place.values())
        if dry_run:
            return await self._ask_in_order(ordered, pod, request, caller, dry_run=True)
        if order.must_ask_again:
            request = dataclasses.replace(request, must_ask_again=True)
        verdicts = await self._ask_in_order(ordered, pod, request, caller, dry_run=False)
        if refusal := first_refusal(verdicts, dry_run=False):
            metrics.refusals.labels(refusal.rule_set.kind.name, refusal.rule_type).inc()
        return verdicts

    async def _ask_in_order(
        self, ordered: list[RuleSet], pod: Object, request: Request, caller: str, *, dry_run: bool
    ) -> list[RuleSetVerdict]:
        verdicts = [] if dry_run else await self._repeater.repeat(ordered, pod, request, caller)
        for rule_set in ordered[len(verdicts) :]:
            if refusal := first_refusal(verdicts, dry_run):
                reason = f"waiting for the {refusal.rule_set.noun} {refusal.rule_set.name}"
                verdicts.append(RuleSetVerdict.pending(rule_set, reason))
            elif verdict := await self._ask(rule_set, request, caller, dry_run):
                verdicts.append(verdict)
        now = self._clock().timestamp()
        return [verdict.as_of(now) for verdict in verdicts]

    async def _ask(
        self, rule_set: RuleSet, request: Request, caller: str, dry_run: bool
    ) -> RuleSetVerdict | None:
        """None if the rule set has gone."""
        send = self._batcher.preview if dry_run else self._batcher.submit
        try:
            result = await send(Key.of(rule_set.obj), request, caller)
        except (Retry, Terminal) as error:
            return RuleSetVerdict.pending(rule_set, describe(error))
        evaluation = result.evaluation
        if not evaluation:
            return None
        if result.not_stored_reason:
            reason = f"it grants nothing, as {result.not_stored_reason}"
            return RuleSetVerdict.pending(rule_set, reason)
        current = dataclasses.replace(evaluation.snapshot.rule_set, obj=evaluation.obj)
        return verdict_after_request(current, evaluation.plan, request)
