"""Puts one pod's request to several rule sets, for the guard and for gRPC."""

import asyncio
import dataclasses
from collections.abc import Sequence

from oarlock import Key, Kind, Object, Retry, Terminal
from oarlock.errors import NotServed, describe
from oarlock.kube import Kube
from oarlock.objects import is_terminating
from oarlock.util.shared_reads import SharedReads
from oarlock_transition_rule.api.batcher import ChangeBatcher
from oarlock_transition_rule.api.repeater import RefusalRepeater
from oarlock_transition_rule.api.verdicts import (
    RuleSetVerdict,
    first_refusal,
    verdict_after_request,
)
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.names import RULE_SET_KINDS
from oarlock_transition_rule.model.rule_set import RuleSet, parse_rule_set


class RequestRouter:
    def __init__(
        self,
        kube: Kube,
        environment: Environment,
        batcher: ChangeBatcher,
        repeater: RefusalRepeater,
    ) -> None:
        self._kube = kube
        self._environment = environment
        self._batcher = batcher
        self._repeater = repeater
        self._lists: SharedReads[list[RuleSet]] = SharedReads()

    async def rule_sets(self, namespace: str) -> list[RuleSet]:
        """Those that are not being deleted, read live: each kind in turn, in name order."""
        return await self._lists.get(namespace, lambda: self._list(namespace))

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

        ordered = sorted(rule_sets, key=passes_label_checks)
        verdicts = [] if dry_run else await self._repeater.repeat(ordered, pod, request, caller)
        for rule_set in ordered[len(verdicts) :]:
            if refusal := first_refusal(verdicts, dry_run):
                reason = f"waiting for the rule set {refusal.rule_set.name}"
                verdicts.append(RuleSetVerdict.pending(rule_set, reason))
            elif verdict := await self._ask(rule_set, request, caller, dry_run):
                verdicts.append(verdict)
        return verdicts

    async def _list(self, namespace: str) -> list[RuleSet]:
        lists = await asyncio.gather(*(self._list_kind(k, namespace) for k in RULE_SET_KINDS))
        return [rule_set for listed in lists for rule_set in listed]

    async def _list_kind(self, kind: Kind, namespace: str) -> list[RuleSet]:
        try:
            found = await self._kube.list(kind, namespace)
        except NotServed:
            return []
        return [
            parse_rule_set(obj, self._environment.skipped_types)
            for obj in sorted(found, key=Key.of)
            if not is_terminating(obj)
        ]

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
