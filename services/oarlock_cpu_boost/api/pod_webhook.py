"""Admits one pod: gathers what applies to it, and leaves the verdict to `decide.admission`."""

from collections.abc import Callable

from oarlock import Allow, Key, Object, Review, Service
from oarlock.cluster.mirror import Mirror
from oarlock.errors import OarlockError, describe
from oarlock.keys import LIMIT_RANGE
from oarlock.objects import labels
from oarlock_cpu_boost.boosts.refusal_checks import RefusalChecks
from oarlock_cpu_boost.decide.admission import allow_unboosted, boost_pod, choose_boost
from oarlock_cpu_boost.decide.refusals import PodGroup, RefusalTracker
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.cpu import containers_cpu
from oarlock_cpu_boost.model.limit_ranges import parse_ranges
from oarlock_cpu_boost.model.owners import counted_owner, missing_pods
from oarlock_cpu_boost.model.pod_resources import PodResources
from oarlock_cpu_boost.model.quotas import RESOURCE_QUOTA, Quota, parse_quota, quota_usage
from oarlock_cpu_boost.pods.early_revert import EarlyReverter

MUTATE_PATH = "/mutate-v1-pod"

_OWNER_SECONDS = 1.5
"""For reading the pod's controller, within the webhook's timeout."""


class PodWebhook:
    def __init__(
        self,
        service: Service,
        boosts: Mirror[Boost],
        refusals: RefusalTracker,
        early_reverter: EarlyReverter,
        *,
        can_resize: Callable[[], bool],
        remove_limits: bool,
    ) -> None:
        self._service = service
        self._boosts = boosts
        self._limit_ranges = service.mirror(LIMIT_RANGE, parse_ranges)
        self._quotas = service.mirror(RESOURCE_QUOTA, parse_quota)
        self._refusals = refusals
        self._refusal_checks = RefusalChecks(service, refusals)
        self._early_reverter = early_reverter
        self._can_resize = can_resize
        self._remove_limits = remove_limits

    async def admit(self, review: Review) -> Allow:
        pod, namespace = review.object, review.namespace
        if not self._can_resize() or not pod or review.operation != "CREATE" or review.subresource:
            return Allow()
        boosts = self._boosts.in_namespace(namespace)
        if not (boosts and self._limit_ranges.loaded and self._quotas.loaded):
            return Allow()

        # Any pod may find a quota filled by boosts, whether or not a boost selects it.
        quotas = [
            quota
            for quota in self._quotas.in_namespace(namespace).values()
            if quota.bounds_cpu and quota.covers(pod)
        ]
        if quotas and not review.dry_run:
            self._make_room(pod, namespace, quotas)

        boost = choose_boost(boosts.values(), labels(pod))
        if not boost or boost.paused or review.paused:
            return Allow()
        try:
            siblings = await self._count_siblings(pod, namespace) if quotas else 0
        except OarlockError as error:
            why = f"cannot tell what room its siblings need: {describe(error)}"
            return allow_unboosted(boost, why)
        limit_ranges = self._limit_ranges.in_namespace(namespace).values()
        ranges = [entry for entries in limit_ranges for entry in entries]
        return self._boost(pod, review, boost, Constraints(ranges, quotas, siblings))

    def constraint_names(self, namespace: str) -> list[str]:
        """The kind and name of each LimitRange and ResourceQuota that it knows of."""
        return [
            f"{mirror.kind} {name}"
            for mirror in (self._limit_ranges, self._quotas)
            for name in sorted(mirror.in_namespace(namespace))
        ]

    def _boost(self, pod: Object, review: Review, boost: Boost, constraints: Constraints) -> Allow:
        now = self._service.clock()
        verdict, marks = boost_pod(pod, boost, constraints, now, remove_limits=self._remove_limits)
        if not marks:
            return verdict
        group = PodGroup.of(pod, review.namespace, boost.name, marks)
        if self._refusals.withholds(group, boost.version, now):
            verdict = allow_unboosted(boost, "pods like it were boosted and never appeared")
        if not review.dry_run:
            self._refusal_checks.expect(pod, group, boost.version, now)
        return verdict

    def _make_room(self, pod: Object, namespace: str, quotas: list[Quota]) -> None:
        needed = quota_usage(pod, PodResources(pod).total_cpu(containers_cpu(pod)))
        for quota in quotas:
            if not quota.has_room_for(needed):
                self._early_reverter.make_room(Key(namespace, RESOURCE_QUOTA, quota.name), needed)

    async def _count_siblings(self, pod: Object, namespace: str) -> int:
        """How many pods its controller has still to create after this one."""
        key = counted_owner(pod, namespace)
        owner = await self._service.kube.get(key, seconds=_OWNER_SECONDS) if key else None
        return max(0, missing_pods(owner) - 1) if owner else 0
