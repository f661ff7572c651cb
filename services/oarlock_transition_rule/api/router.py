"""Puts one pod's request to several rule sets, for the guard and for gRPC."""

import dataclasses
from collections.abc import Sequence

from oarlock import Key, Object, Retry, Service, Terminal
from oarlock.errors import describe
from oarlock_transition_rule.api.batcher import ChangeBatcher
from oarlock_transition_rule.api.repeater import RefusalRepeater
from oarlock_transition_rule.api.rule_set_lists import RuleSetLists
from oarlock_transition_rule.api.verdicts import (
    RuleSetVerdict,
    first_refusal,
    verdict_after_request,
)
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.decide.policy.gates import Gates
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.policy.disruption_approvals import newest_approvals
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.store.disruption_approvals import approvals_of_pod


class RequestRouter:
    def __init__(
        self,
        service: Service,
        lists: RuleSetLists,
        environment: Environment,
        batcher: ChangeBatcher,
        repeater: RefusalRepeater,
    ) -> None:
        self._kube = service.kube
        self._clock = service.clock
        self._environment = environment
        self._batcher = batcher
        self._repeater = repeater
        self._lists = lists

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
        """Ask each rule set only once all before it have passed the pod, so none can deadlock.

        One whose label check fails comes first, so that the pod takes no slot in another.
        """

        def passes_label_checks(rule_set: RuleSet) -> bool:
            return not rule_set.failed_label_check(pod, request.stage, self._environment.extensions)

        ordered = sorted(await self._gated_first(rule_sets, pod), key=passes_label_checks)
        verdicts = [] if dry_run else await self._repeater.repeat(ordered, pod, request, caller)
        for rule_set in ordered[len(verdicts) :]:
            if refusal := first_refusal(verdicts, dry_run):
                reason = f"waiting for the {refusal.rule_set.noun} {refusal.rule_set.name}"
                verdicts.append(RuleSetVerdict.pending(rule_set, reason))
            elif verdict := await self._ask(rule_set, request, caller, dry_run):
                verdicts.append(verdict)
        now = self._clock().timestamp()
        return [verdict.as_of(now) for verdict in verdicts]

    async def _gated_first(self, rule_sets: Sequence[RuleSet], pod: Object) -> Sequence[RuleSet]:
        """So that a pod does not sit on one policy's slot or surge while it waits at another."""
        policies = [each for each in rule_sets if each.is_policy]
        if not any(each.has_budget or each.of_type("surge") for each in policies[:-1]):
            return rule_sets
        approvals = []
        if any(each.of_type("approval") for each in policies):
            approvals = await approvals_of_pod(self._kube, pod)
        now = self._clock().timestamp()

        def passes_gates(rule_set: RuleSet) -> bool:
            gates = Gates(rule_set, newest_approvals(approvals, rule_set.name))
            return not gates.first_refusing(pod, self._environment.extensions, now)

        return sorted(rule_sets, key=lambda each: (each.is_policy, passes_gates(each)))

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
