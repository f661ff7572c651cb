"""Admits one pod: gathers what bears on it, and leaves the decision to `admission`."""

from oarlock import Object, times
from oarlock.admission import Allow, Review
from oarlock.cluster.mirror import Mirror
from oarlock.errors import OarlockError, describe
from oarlock.objects import labels
from oarlock.service import Service
from oarlock_cpu_boost.boosts.refusal_checks import RefusalChecks
from oarlock_cpu_boost.decide.admission import boost_pod, unboosted
from oarlock_cpu_boost.decide.refusals import Group, Refusals
from oarlock_cpu_boost.model.boost import Boost, choose
from oarlock_cpu_boost.model.cpu import Footprint, containers_cpu
from oarlock_cpu_boost.model.owners import counted_owner, missing_pods
from oarlock_cpu_boost.model.quotas import (
    LIMIT_RANGE,
    RESOURCE_QUOTA,
    Constraints,
    Quota,
    charge,
    parse_quota,
    parse_ranges,
)
from oarlock_cpu_boost.pods.early_revert import QuotaRelief

_OWNER_SECONDS = 1.5
"""Within the webhook's timeout."""


class PodWebhook:
    def __init__(
        self,
        service: Service,
        boosts: Mirror[Boost],
        refusals: Refusals,
        relief: QuotaRelief,
        *,
        remove_limits: bool,
    ) -> None:
        self.ranges = service.mirror(LIMIT_RANGE, parse_ranges)
        self.quotas = service.mirror(RESOURCE_QUOTA, parse_quota)
        self._service = service
        self._boosts = boosts
        self._refusals = refusals
        self._checks = RefusalChecks(service, refusals)
        self._relief = relief
        self._remove_limits = remove_limits

    async def admit(self, review: Review) -> Allow:
        pod, namespace = review.object, review.namespace
        if not pod or review.operation != "CREATE" or review.subresource:
            return Allow()
        boosts = self._boosts.in_namespace(namespace)
        if not (boosts and self.ranges.loaded and self.quotas.loaded):
            return Allow()
        quotas = [
            quota
            for quota in self.quotas.in_namespace(namespace).values()
            if quota.bounds_cpu and quota.covers(pod)
        ]
        if quotas and not review.dry_run:
            self._make_room(pod, namespace, quotas)
        boost = choose(boosts.values(), labels(pod))
        if not boost or boost.paused or review.paused:
            return Allow()
        try:
            siblings = await self._siblings(pod, namespace) if quotas else 0
        except OarlockError as error:
            return unboosted(boost, f"cannot tell what room its siblings need: {describe(error)}")
        ranges = [
            entry for found in self.ranges.in_namespace(namespace).values() for entry in found
        ]
        return self._boost(pod, review, boost, Constraints(ranges, quotas, siblings))

    def _boost(self, pod: Object, review: Review, boost: Boost, constraints: Constraints) -> Allow:
        now = times.now()
        verdict, marks = boost_pod(pod, boost, constraints, now, remove_limits=self._remove_limits)
        if not marks:
            return verdict
        group = Group.of(pod, review.namespace, boost.name, marks)
        if self._refusals.withholds(group, boost.version, now):
            verdict = unboosted(boost, "pods like it were boosted and never appeared")
        if not review.dry_run:
            self._checks.follow(pod, group, boost.version, now)
        return verdict

    def _make_room(self, pod: Object, namespace: str, quotas: list[Quota]) -> None:
        needed = charge(pod, Footprint(pod).total(containers_cpu(pod)))
        for quota in quotas:
            if any(quota.lacking(needed)):
                self._relief.make_room(namespace, quota.name, needed)

    async def _siblings(self, pod: Object, namespace: str) -> int:
        """How many pods its controller has still to create after this one."""
        key = counted_owner(pod, namespace)
        owner = await self._service.kube.get(key, seconds=_OWNER_SECONDS) if key else None
        return max(0, missing_pods(owner) - 1) if owner else 0
