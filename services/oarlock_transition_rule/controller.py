"""The transition-rule service: its reconcile, and what else it serves."""

import math
import socket
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta

from oarlock import Context, Controller, Done, Key, Kind, Reads, Retry, Root, Terminal
from oarlock.admission import Allow, Deny, Review, Verdict, Webhook
from oarlock.keys import DEPLOYMENT, NAMESPACE, POD
from oarlock.objects import is_terminating, labels
from oarlock.outbound import Policy
from oarlock.rpc.handlers import Api
from oarlock.v1 import transition_pb2
from oarlock_transition_rule import validation
from oarlock_transition_rule.api.batcher import Desk
from oarlock_transition_rule.api.guard import Guard, wait
from oarlock_transition_rule.api.rule_set_webhooks import keep_ledger
from oarlock_transition_rule.api.servicer import TransitionApi
from oarlock_transition_rule.approval.client import ApprovalClient
from oarlock_transition_rule.approval.worker import Calls
from oarlock_transition_rule.decide.approval_tasks import Runner
from oarlock_transition_rule.decide.planner import Environment
from oarlock_transition_rule.decide.status import explanation_of, summary_of
from oarlock_transition_rule.evaluator import Passes
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.extensions import load_extensions
from oarlock_transition_rule.model.ledger import digest
from oarlock_transition_rule.model.rule_set import guarded_routes
from oarlock_transition_rule.publish.publisher import Publisher
from oarlock_transition_rule.settings import TransitionRuleSettings
from oarlock_transition_rule.store.ledger import reread

_KUPERATOR = Key(
    "",
    Kind("ValidatingWebhookConfiguration", "admissionregistration.k8s.io", "v1"),
    "kusionstack-controller-manager-validating",
)
"""Installed and removed with Kuperator's controller, unlike its CRDs."""

_SLICE_SECONDS = 3.0
"""How long a dispatched reconcile writes to pods before it looks at them afresh."""
_SOON = timedelta(milliseconds=100)


class TransitionRuleController(Controller[TransitionRuleSettings]):
    name = "transition-rule"
    main_kind = names.RULE_SET
    settings_type = TransitionRuleSettings
    roots = (Root(names.RULE_SET, min_interval=_SOON),)
    reads = (Reads(POD), Reads(DEPLOYMENT), Reads(names.REPLICA_SET), Reads(names.STATEFUL_SET))

    async def start(self) -> None:
        settings = self.settings
        self._extensions = load_extensions(
            settings.stages, settings.conditions, settings.unavailable_when
        )
        # The same after a restart in place, so that the replica resumes its own tasks at once.
        runner = Runner(
            digest([socket.gethostname(), settings.address]),
            settings.approval_timeout.total_seconds(),
        )
        self._client = ApprovalClient(
            Policy(allowed_hosts=settings.approval_hosts),
            settings.approval_timeout,
            settings.honor_failure_policy,
        )
        self._calls = Calls(self.service, self._client, runner.name)
        environment = Environment(
            self._extensions,
            runner,
            settings.long_hold.total_seconds(),
            settings.replacement_timeout.total_seconds(),
            settings.skip_rule_types,
        )
        self._passes = Passes(self.service.kube, environment, self._calls)
        self._desk = Desk(self.service, self._passes)

    async def stop(self) -> None:
        await self._client.close()

    async def reconcile(self, ctx: Context) -> Done:
        result = await self._passes.run(ctx)
        seconds = self.settings.reconcile_timeout.total_seconds() / 2
        publisher = Publisher(ctx, min(seconds, _SLICE_SECONDS) if ctx.can_requeue else seconds)
        if result:
            await publisher.publish(result, self._extensions)
        elif not (obj := await reread(ctx)) or is_terminating(obj):
            await publisher.withdraw(obj)
        wake_at = result and result.plan.wake_at
        wake_after = max(_SOON, timedelta(seconds=wake_at - time.time())) if wake_at else None
        if publisher.refusal:
            if wake_after:  # one pod that cannot be written must not delay the others' expiries
                ctx.enqueue(ctx.key, reason="a timer of the rule set", after=wake_after)
            raise Retry(publisher.refusal)
        if publisher.left:
            return Done(f"{len(publisher.left)} pods are still to be written", _SOON)
        if not result:
            return Done()
        if fault := result.seen.rule_set.fault:
            raise Terminal(f"it selects no pod, as {fault}")
        return Done(summary_of(result.seen, result.plan), wake_after)

    async def explain(self, ctx: Context) -> str:
        async with self._passes.read_only_turns:
            result = await self._passes.evaluate(ctx, await ctx.object(), grant=False)
        if not result:
            return "the rule set does not exist, or is being deleted"
        return explanation_of(result.seen, result.plan)

    async def cleanup(self, ctx: Context) -> None:
        """Remove the detail annotations, the ledger and the finalizer."""
        publisher = Publisher(ctx, math.inf)
        await publisher.withdraw(await ctx.object())
        if publisher.left:
            raise Retry(publisher.refusal or "some pods were replaced meanwhile")

    async def conflicting_controller(self) -> str:
        if await self.service.kube.get(_KUPERATOR):
            return f"Kuperator is installed: its {_KUPERATOR.kind.name} {_KUPERATOR.name} exists"
        return ""

    async def details(self) -> Mapping[str, str]:
        return {
            "stages": ",".join(self._extensions.stage_names),
            "conditions": ",".join(self._extensions.conditions),
            "unavailability functions": ",".join(self._extensions.unavailability),
            "approval tasks in hand": str(len(self._calls)),
        }

    def apis(self) -> Sequence[Api]:
        descriptor = transition_pb2.DESCRIPTOR.services_by_name["TransitionService"]
        return [Api(descriptor, TransitionApi(self.service, self._passes, self._desk))]

    def webhooks(self) -> Sequence[Webhook]:
        guard = Guard(self.service.kube, self._desk, self.settings, self._extensions)
        return [
            Webhook("/default-rule-set", self._default),
            Webhook("/validate-rule-set", self._validate),
            Webhook("/pin-eviction", guard.pin),
            Webhook("/guard-pod", guard.review, wait("the guard failed: see its log")),
        ]

    async def _default(self, review: Review) -> Verdict:
        kept = keep_ledger(review, self.service.kube.manager)
        if isinstance(kept, Deny):
            return kept
        defaults = validation.defaults(review.object or {})
        reason = "; ".join(filter(None, ("fill in defaults" if defaults else "", kept.reason)))
        return Allow([*defaults, *kept.patch], kept.warnings, reason)

    async def _validate(self, review: Review) -> Verdict:
        obj = review.object or {}
        warnings = validation.warnings(obj, self._extensions)
        if guarded_routes(obj) and not await self._has_opted_in(review.namespace):
            warnings.append(
                f"nothing is guarded until the namespace has the label {names.GUARD_LABEL}=enabled"
            )
        # What was wrong before the webhook existed must not block an update that leaves it be.
        old = set(validation.problems(review.old_object)) if review.old_object else set()
        causes = [cause for cause in validation.problems(obj) if cause not in old]
        return Deny.invalid(causes, warnings) if causes else Allow(warnings=warnings)

    async def _has_opted_in(self, namespace: str) -> bool:
        found = await self.service.kube.get(Key("", NAMESPACE, namespace))
        return labels(found).get(names.GUARD_LABEL) == "enabled"
