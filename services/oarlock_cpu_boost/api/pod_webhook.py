"""Admits one pod: gathers what applies to it, and leaves the verdict to `decide.admission`."""

import asyncio
from collections.abc import Callable
from random import Random

from oarlock import Allow, Key, Object, Review, Service, pause
from oarlock.errors import OarlockError, describe
from oarlock.objects import annotations
from oarlock_cpu_boost.api.namespaces import Namespaces
from oarlock_cpu_boost.boosts.known import KnownBoosts
from oarlock_cpu_boost.boosts.refusal_checks import RefusalChecks
from oarlock_cpu_boost.decide.admission import boost_pod, skip_pod
from oarlock_cpu_boost.decide.choice import NotBoosted, any_covers, choose, depends_on_namespace
from oarlock_cpu_boost.decide.figures.control import ControlDraw
from oarlock_cpu_boost.decide.figures.marking import (
    as_control,
    record_of,
    with_record,
    without_record,
)
from oarlock_cpu_boost.decide.refusals import PodGroup, RefusalTracker
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.cpu import containers_cpu
from oarlock_cpu_boost.model.figures.reasons import Reason
from oarlock_cpu_boost.model.figures.record import Outcome
from oarlock_cpu_boost.model.figures.workloads import workload_of
from oarlock_cpu_boost.model.owners import counted_owner, missing_pods
from oarlock_cpu_boost.model.pod_resources import PodResources
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA, Quota, quota_usage
from oarlock_cpu_boost.pods.early_revert import EarlyReverter

MUTATE_PATH = "/mutate-v1-pod"

_READ_SECONDS = 1.5
"""For reading the pod's namespace and its controller, within the webhook's timeout."""


class PodWebhook:
    def __init__(
        self,
        service: Service,
        boosts: KnownBoosts,
        refusals: RefusalTracker,
        early_reverter: EarlyReverter,
        *,
        can_resize: Callable[[], bool],
        remove_limits: bool,
    ) -> None:
        self._service = service
        self._boosts = boosts
        self.namespaces = Namespaces(service, boosts)
        self._refusals = refusals
        self._refusal_checks = RefusalChecks(service, refusals)
        self._early_reverter = early_reverter
        self._control = ControlDraw(Random())
        self._can_resize = can_resize
        self._remove_limits = remove_limits

    async def admit(self, review: Review) -> Allow:
        pod, namespace = review.object, review.namespace
        if not self._can_resize() or not pod or review.operation != "CREATE" or review.subresource:
            return Allow()
        if not self.namespaces.loaded:
            return Allow()
        deadline = asyncio.get_running_loop().time() + _READ_SECONDS
        if depends_on_namespace(pod, self._boosts.for_namespace(namespace)):
            view = await self.namespaces.current(namespace)
        else:
            view = self.namespaces.remembered(namespace)
        boosts = view.boosts + self._boosts.cluster_wide()

        # Any pod may find a quota filled by boosts, whether or not a boost selects it.
        quotas = [quota for quota in view.quotas if quota.bounds_cpu and quota.covers(pod)]
        if quotas and not review.dry_run and any_covers(boosts, view.obj):
            self._make_room(pod, namespace, quotas)

        choice = choose(pod, view.obj, boosts)
        if review.paused or pause.ANNOTATION in annotations(view.obj):
            return Allow()
        if choice.reason == NotBoosted.NAMESPACE_UNKNOWN:
            return Allow(warnings=[f"the pod is not boosted: {choice.message}"])
        if not (boost := choice.boost):
            return without_record(pod)
        try:
            siblings = await self._count_siblings(pod, namespace, deadline) if quotas else 0
        except OarlockError as error:
            why = f"cannot tell what room its siblings need: {describe(error)}"
            return self._skip(pod, review, boost, Reason.QUOTA, why)
        return self._boost(pod, review, boost, Constraints(view.ranges, quotas, siblings))

    def _boost(self, pod: Object, review: Review, boost: Boost, constraints: Constraints) -> Allow:
        now = self._service.clock()
        admission = boost_pod(pod, boost, constraints, now, remove_limits=self._remove_limits)
        workload = workload_of(pod, review.namespace, now)
        record = record_of(pod, boost, workload, admission, now)
        if not admission.marks:
            return with_record(pod, admission, record)

        group = PodGroup.of(pod, review.namespace, boost.label, admission.marks)
        if self._refusals.withholds(group, boost.version, now):
            why = "pods like it were boosted and never appeared"
            verdict = self._skip(pod, review, boost, Reason.REFUSED, why)
        # Drawn last, so that the two groups differ in nothing but the boost.
        elif record.outcome is Outcome.BOOSTED and self._control.is_control(
            (boost.uid, workload, record.template), boost.control_percent, dry_run=review.dry_run
        ):
            return as_control(pod, admission, record)
        else:
            verdict = with_record(pod, admission, record)
        if not review.dry_run:
            self._refusal_checks.expect(pod, group, boost.version, now)
        return verdict

    def _skip(self, pod: Object, review: Review, boost: Boost, reason: Reason, why: str) -> Allow:
        now, admission = self._service.clock(), skip_pod(boost, reason, why)
        workload = workload_of(pod, review.namespace, now)
        return with_record(pod, admission, record_of(pod, boost, workload, admission, now))

    def _make_room(self, pod: Object, namespace: str, quotas: list[Quota]) -> None:
        needed = quota_usage(pod, PodResources(pod).total_cpu(containers_cpu(pod)))
        for quota in quotas:
            if not quota.has_room_for(needed):
                self._early_reverter.make_room(Key(namespace, RESOURCE_QUOTA, quota.name), needed)

    async def _count_siblings(self, pod: Object, namespace: str, deadline: float) -> int:
        """How many pods its controller has still to create after this one."""
        key = counted_owner(pod, namespace)
        seconds = deadline - asyncio.get_running_loop().time()
        owner = await self._service.kube.get(key, seconds=seconds) if key else None
        return max(0, missing_pods(owner) - 1) if owner else 0
