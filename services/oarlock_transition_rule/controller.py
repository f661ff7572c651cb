"""The transition-rule service: what it watches and serves, and the parts that do so."""

import socket
from collections.abc import Mapping, Sequence

from oarlock import Context, Controller, Done, Key, KeyFields, Kind, Reads, Root
from oarlock.admission import Webhook
from oarlock.keys import DEPLOYMENT, POD
from oarlock.outbound import Policy
from oarlock.rpc.handlers import Api
from oarlock.service import Service
from oarlock.v1 import transition_pb2
from oarlock_transition_rule.api.batcher import ChangeBatcher
from oarlock_transition_rule.api.guard import Guard, retry_later
from oarlock_transition_rule.api.memos import Memos
from oarlock_transition_rule.api.repeater import RefusalRepeater
from oarlock_transition_rule.api.router import RequestRouter
from oarlock_transition_rule.api.rule_set_webhooks import RuleSetWebhooks
from oarlock_transition_rule.api.servicer import TransitionServicer
from oarlock_transition_rule.approval.client import ApprovalClient
from oarlock_transition_rule.approval.worker import ApprovalWorker
from oarlock_transition_rule.decide.approval_tasks import Replica
from oarlock_transition_rule.decide.plan import Environment
from oarlock_transition_rule.evaluator import Evaluator
from oarlock_transition_rule.extension_loader import load_extensions
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.encoding import digest
from oarlock_transition_rule.reconciler import SOON, Reconciler
from oarlock_transition_rule.settings import TransitionRuleSettings

_KUPERATOR = Key(
    "",
    Kind("ValidatingWebhookConfiguration", "admissionregistration.k8s.io", "v1"),
    "kusionstack-controller-manager-validating",
)
"""Installed and removed with Kuperator's controller, unlike its CRDs."""

_POLICY_OF_APPROVAL = KeyFields((), (), "spec.policy", "oarlock.dev/v1alpha1", names.POLICY.name)
_SURGE_LABEL = ("metadata", "labels", names.SURGE_KEY)
_RELEASED_PODS = Root(
    POD,
    names.SURGE_KEY,
    fields=(_SURGE_LABEL, "metadata.deletionTimestamp"),
    key=KeyFields((), (), _SURGE_LABEL, "oarlock.dev/v1alpha1", names.POLICY.name),
    min_interval=SOON,
)
"""They lead to their policy even if that is gone, so that they are still returned."""


class TransitionRuleController(Controller[TransitionRuleSettings]):
    name = "transition-rule"
    main_kind = names.RULE_SET
    roots = (
        Root(names.RULE_SET, min_interval=SOON),
        Root(names.POLICY, min_interval=SOON),
        Root(names.DISRUPTION_APPROVAL, key=_POLICY_OF_APPROVAL, min_interval=SOON),
        _RELEASED_PODS,
    )
    reads = (Reads(POD), Reads(DEPLOYMENT), Reads(names.REPLICA_SET), Reads(names.STATEFUL_SET))

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        settings = self.settings
        self._extensions = load_extensions(
            settings.stages, settings.conditions, settings.unavailable_when
        )
        # The same after a restart in place, so that the replica resumes its own tasks at once.
        replica = Replica(
            digest([socket.gethostname(), settings.address]),
            settings.approval_timeout.total_seconds(),
        )
        self._client = ApprovalClient(
            Policy(allowed_hosts=settings.approval_hosts),
            settings.approval_timeout,
            settings.honor_failure_policy,
        )
        self._approvals = ApprovalWorker(self.service, self._client, replica.name)
        environment = Environment(
            self._extensions,
            replica,
            settings.long_hold.total_seconds(),
            settings.replacement_timeout.total_seconds(),
            settings.skip_rule_types,
            surge=settings.surge,
            system_namespace=settings.system_namespace,
        )
        self._evaluator = Evaluator(self.service.kube, environment, self._approvals)
        self._reconciler = Reconciler(self.service, settings, self._evaluator)

    async def start(self) -> None:
        memos, environment = Memos(), self._evaluator.environment
        self._batcher = ChangeBatcher(self.service, self._evaluator, memos)
        repeater = RefusalRepeater(self.service, memos)
        self._router = RequestRouter(self.service, environment, self._batcher, repeater)

    async def stop(self) -> None:
        await self._client.close()

    async def reconcile(self, ctx: Context) -> Done:
        return await self._reconciler.reconcile(ctx)

    async def explain(self, ctx: Context) -> str:
        return await self._reconciler.explain(ctx)

    async def cleanup(self, ctx: Context) -> None:
        await self._reconciler.cleanup(ctx)

    async def conflicting_controller(self) -> str:
        if await self.service.kube.get(_KUPERATOR):
            return f"Kuperator is installed: its {_KUPERATOR.kind.name} {_KUPERATOR.name} exists"
        return ""

    async def details(self) -> Mapping[str, str]:
        return {
            "stages": ",".join(self._extensions.stage_names),
            "conditions": ",".join(self._extensions.conditions),
            "unavailability functions": ",".join(self._extensions.unavailability),
            "approval tasks in hand": str(self._approvals.active_tasks),
        }

    def apis(self) -> Sequence[Api]:
        descriptor = transition_pb2.DESCRIPTOR.services_by_name["TransitionService"]
        servicer = TransitionServicer(self.service, self._evaluator, self._router, self._batcher)
        return [Api(descriptor, servicer)]

    def webhooks(self) -> Sequence[Webhook]:
        rule_sets = RuleSetWebhooks(
            self.service.kube, self._evaluator.environment, self.service.clock
        )
        guard = Guard(self.service, self._router, self.settings, self._extensions)
        return [
            Webhook("/default-rule-set", rule_sets.mutate),
            Webhook("/validate-rule-set", rule_sets.validate),
            Webhook("/pin-eviction", guard.pin),
            Webhook("/guard-pod", guard.review, retry_later("the guard failed: see its log")),
        ]
