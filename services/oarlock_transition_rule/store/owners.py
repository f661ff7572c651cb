"""Finds the workloads behind a rule set's pods, and how many pods they want."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

from oarlock.errors import OarlockError, describe
from oarlock.fields import dig
from oarlock.keys import DEPLOYMENT, Object
from oarlock.objects import labels
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.decide.availability import count_missing
from oarlock_transition_rule.model.ledger import Workload
from oarlock_transition_rule.model.names import DAEMON_SET, JOB, REPLICA_SET
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.model.workloads import (
    JOB_FIELDS,
    WATCHED_KINDS,
    Owners,
    Scale,
    is_read_by_scale,
    is_watched,
    kind_of,
    owner_of,
    scale_of,
)
from oarlock_transition_rule.store.reads import Source, read_named
from oarlock_transition_rule.store.scales import read_scales

_COMMON_FIELDS = ("metadata.ownerReferences", "metadata.deletionTimestamp")
_WATCHED_FIELDS = (*_COMMON_FIELDS, "spec.replicas", "spec.selector", "spec.strategy.type")
_UNWATCHED_FIELDS = {
    DAEMON_SET: (*_COMMON_FIELDS, "spec.selector", "status.desiredNumberScheduled"),
    JOB: (*_COMMON_FIELDS, "spec.selector", *JOB_FIELDS),
}
"""Any other unwatched kind is read through its scale subresource."""
_MOST_SIBLING_LISTS = 8


class OwnerReader:
    """For one snapshot: it reads each workload once."""

    def __init__(self, source: Source, rule_set: RuleSet) -> None:
        self._source = source
        self._rule_set = rule_set
        self._watched: dict[Workload, Object | None] = {}
        """Those that have been read. None if gone."""

    async def read(
        self, pods: Sequence[Object], remembered: Sequence[Workload], with_unwatched: bool
    ) -> Owners:
        """A failure is not raised but kept in `error`, where it stops only new grants."""
        try:
            return await self._read(pods, remembered, with_unwatched)
        except OarlockError as error:
            return Owners(error=f"cannot read the pods' owners: {describe(error)}")

    async def _read(
        self, pods: Sequence[Object], remembered: Sequence[Workload], with_unwatched: bool
    ) -> Owners:
        of_pod = await self._workloads_of(pods)
        workloads = {*of_pod.values(), *remembered}
        await self._load_watched(workloads)
        unwatched = [w for w in workloads if not is_watched(w)] if with_unwatched else []

        existing = await self._unwatched_scales(unwatched)
        existing |= {w: scale_of(obj) for w in workloads if (obj := self._watched.get(w))}
        scales = {workload: scale for workload, scale in existing.items() if scale}
        desired = {workload: scale.replicas for workload, scale in scales.items()}

        # A workload that seems to lack pods may have some that the rule set does not select.
        missing = count_missing(pods, Owners(desired, of_pod))
        selectors = {scale.selector for workload, scale in scales.items() if missing[workload]}
        unselected = await self._unselected_pods(pods, selectors)
        of_any_pod = of_pod | await self._workloads_of(unselected)
        return Owners(
            desired=desired,
            of_pod={uid: workload for uid, workload in of_any_pod.items() if workload in desired},
            siblings=[pod for pod in unselected if of_any_pod.get(uid_of(pod)) in desired],
            unsized={uid: w for uid, w in of_pod.items() if w in existing and w not in desired},
            recreating={uid_of(pod) for pod in pods if self._is_being_recreated(pod, of_pod)},
            unwatched=any(workload in desired for workload in unwatched),
            versions={
                workload: obj["metadata"].get("resourceVersion", "")
                for workload in workloads
                if (obj := self._watched.get(workload))
            },
        )

    async def _workloads_of(self, pods: Sequence[Object]) -> dict[str, Workload]:
        """By pod UID: its owner, or the Deployment above that."""
        direct = {uid_of(pod): owner for pod in pods if (owner := owner_of(pod))}
        await self._load_watched(direct.values())
        top = {owner: self._deployment_above(owner) or owner for owner in set(direct.values())}
        await self._load_watched(top.values())
        return {uid: top[owner] for uid, owner in direct.items()}

    def _deployment_above(self, workload: Workload) -> Workload | None:
        obj = self._watched.get(workload)
        if not obj or workload.kind != REPLICA_SET.name:
            return None
        owner = owner_of(obj)
        return owner if owner and owner.kind == DEPLOYMENT.name and is_watched(owner) else None

    async def _load_watched(self, workloads: Iterable[Workload]) -> None:
        new = set(filter(is_watched, workloads)) - self._watched.keys()
        ctx, live = self._source.ctx, self._source.live
        reads = []
        for kind in WATCHED_KINDS.values():
            names = {workload.name for workload in new if workload.kind == kind.name}
            reads.append(read_named(ctx, kind, names, _WATCHED_FIELDS, live=live))
        by_uid = {uid_of(obj): obj for found in await asyncio.gather(*reads) for obj in found}
        self._watched |= {workload: by_uid.get(workload.uid) for workload in new}

    async def _unwatched_scales(self, workloads: list[Workload]) -> dict[Workload, Scale | None]:
        """None for those that do not say what they want. Leaves out those that are gone."""
        ctx = self._source.ctx
        custom = [w for w in workloads if is_read_by_scale(w)]
        scales = await read_scales(ctx, self._source.kube, custom)
        for kind, fields in _UNWATCHED_FIELDS.items():
            by_uid = {w.uid: w for w in workloads if kind_of(w) == kind}
            names = {workload.name for workload in by_uid.values()}
            for obj in await read_named(ctx, kind, names, fields, live=True):
                if workload := by_uid.get(uid_of(obj)):
                    scales[workload] = scale_of(obj)
        return scales

    def _is_being_recreated(self, pod: Object, of_pod: Mapping[str, Workload]) -> bool:
        """Whether it is an old pod of a Recreate rollout: its ReplicaSet alone wants none."""
        owner = owner_of(pod)
        if not owner:
            return False
        replica_set = self._watched.get(owner)
        deployment = self._watched.get(of_pod[uid_of(pod)])
        return bool(
            dig(deployment, "spec", "strategy", "type") == "Recreate"
            and dig(deployment, "spec", "replicas")
            and dig(replica_set, "spec", "replicas") == 0
        )

    async def _unselected_pods(
        self, selected: Sequence[Object], selectors: set[Selector]
    ) -> list[Object]:
        """The pods that these selectors find, and the rule set's does not."""
        own = self._rule_set.selector
        if not own:
            return []
        wider = [s for s in selectors if not set(own.requirements) <= set(s.requirements)]
        if len(wider) > _MOST_SIBLING_LISTS or EVERYTHING in wider:
            wider = [EVERYTHING]
        lists = await asyncio.gather(*map(self._source.pods, wider))
        # A selected pod that only this later list has must stay missing: nothing counts it as down.
        found = {uid_of(p): p for listed in lists for p in listed if not own.matches(labels(p))}
        known = set(map(uid_of, selected))
        return [pod for uid, pod in found.items() if uid not in known]
