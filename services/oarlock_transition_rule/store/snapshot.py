"""What a pass reads, from the gateway's cache or live."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from oarlock import Context
from oarlock.errors import OarlockError, describe
from oarlock.fields import Field, dig, paths, project
from oarlock.keys import DEPLOYMENT, POD, Kind, Object
from oarlock.kube import Kube
from oarlock.kube.client import decode_item
from oarlock.objects import controller_of, labels
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.decide.adoption import adopt
from oarlock_transition_rule.decide.availability import Owners, count_missing, uid_of
from oarlock_transition_rule.decide.neighbours import Neighbour, neighbour_of
from oarlock_transition_rule.decide.planner import Environment, Snapshot
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.ledger import Workload, read_ledger
from oarlock_transition_rule.model.parameters import reads_pod_fields
from oarlock_transition_rule.model.rule_set import RuleSet, guarded_routes, parse_rule_set
from oarlock_transition_rule.store.scales import JOB_FIELDS, Scale, kind_of, read_scales, scale_of

_WORKLOAD_KINDS = {
    kind.name: kind for kind in (DEPLOYMENT, names.REPLICA_SET, names.STATEFUL_SET, names.COLLA_SET)
}
_OWNED = ("metadata.ownerReferences", "metadata.deletionTimestamp")
_WORKLOAD_FIELDS = (*_OWNED, "spec.replicas", "spec.selector", "spec.strategy.type")
_UNWATCHED_FIELDS = {
    names.DAEMON_SET: (*_OWNED, "spec.selector", "status.desiredNumberScheduled"),
    names.JOB: (*_OWNED, "spec.selector", *JOB_FIELDS),
}
_POD_FIELDS = (
    *_OWNED,
    "metadata.labels",
    "metadata.creationTimestamp",
    "metadata.deletionGracePeriodSeconds",
    ("metadata", "annotations", names.SKIP_ANNOTATION),
    "status.phase",
    "status.conditions",
)
_NEIGHBOUR_FIELDS = (
    "spec",
    "metadata.deletionTimestamp",
    ("metadata", "annotations", names.LEDGER_ANNOTATION),
)
_MOST_GETS = 16
_MOST_SIBLING_LISTS = 8


async def read_named(
    ctx: Context, kind: Kind, wanted: Collection[str], fields: Sequence[Field], *, live: bool
) -> list[Object]:
    """Those that exist: one by one while they are few, else picked from a list."""
    if len(wanted) > _MOST_GETS:
        listed = await ctx.list(kind, fields=fields, optional=True, live=live)
        return [obj for obj in listed if obj["metadata"]["name"] in wanted]
    found = await asyncio.gather(
        *(ctx.get(kind, name, fields=fields, optional=True, live=live) for name in wanted)
    )
    return [obj for obj in found if obj]


@dataclass
class Reader:
    """Reads for one pass. Live, the rule set must have been read first: the pods are then no older
    than any release that its ledger shows.
    """

    ctx: Context
    kube: Kube
    rule_set: RuleSet
    environment: Environment
    live: bool
    _workloads: dict[Workload, Object | None] = field(default_factory=dict)

    async def snapshot(self, now: float) -> Snapshot:
        rule_set, extensions = self.rule_set, self.environment.extensions
        ledger = read_ledger(rule_set.obj)
        pods = await self._pods(rule_set.selector) if rule_set.selector else []
        ledger = ledger or adopt(rule_set, pods, extensions, self.environment.runner.name, now)
        if not (rule_set.has_budget or "delete" in guarded_routes(rule_set.obj)):
            return Snapshot(rule_set, ledger, pods)
        marked = any(extensions.marks(pod, s) for pod in pods for s in extensions.stage_names)
        busy = marked or ledger.entries or ledger.workloads or ledger.headcounts
        at_rest = self._cached and not busy
        owners, neighbours = await asyncio.gather(
            self._owners(pods, ledger.workloads, unwatched=rule_set.has_budget and not at_rest),
            self._neighbours(marked and rule_set.has_budget),
        )
        return Snapshot(rule_set, ledger, pods, owners, neighbours)

    @property
    def _cached(self) -> bool:
        return self.ctx.cached and not self.live

    async def _pods(self, selector: Selector) -> list[Object]:
        whole = self.environment.extensions.need_whole_pods or any(
            rule.type == "webhook" and reads_pod_fields(rule.spec) for rule in self.rule_set.rules
        )
        detail = ("metadata", "annotations", names.detail_annotation(self.rule_set.name))
        fields = () if whole else (*_POD_FIELDS, detail)
        if self._cached:
            return await self.ctx.list(POD, selector=selector, fields=fields)
        # A page at a time, so that only the fields in use are ever held for all pods.
        resource, kept = await self.kube.discovery.resolve(POD), paths(fields)
        pages = self.kube.pages(resource, self.ctx.key.namespace, {"labelSelector": str(selector)})
        pods = []
        async for page in pages:
            decoded = (decode_item(item, resource).whole() for item in page.items or ())
            pods += [project(pod, kept) if kept else pod for pod in decoded]
        return pods

    async def _neighbours(self, needed: bool) -> list[Neighbour]:
        if not needed:
            return []
        found = await self.ctx.list(names.RULE_SET, fields=_NEIGHBOUR_FIELDS, live=self.live)
        others = (parse_rule_set(obj, self.environment.skipped_types) for obj in found)
        return [neighbour_of(self.rule_set, o) for o in others if o.name != self.rule_set.name]

    async def _owners(
        self, pods: Sequence[Object], remembered: Sequence[Workload], *, unwatched: bool
    ) -> Owners:
        """With `unwatched`, also the workloads that can only be read live."""
        try:
            of_pod = await self._workloads_of(pods)
            known = {*of_pod.values(), *remembered}
            await self._load(known)
            others = [w for w in known if w.api_version and unwatched]
            found = await self._unwatched_scales(others)
            found |= {w: scale_of(obj) for w in known if (obj := self._workloads.get(w))}
            scales = {workload: scale for workload, scale in found.items() if scale}
            desired = {workload: scale.replicas for workload, scale in scales.items()}
            missing = count_missing(pods, Owners(desired, of_pod))
            siblings = await self._siblings(
                pods, {scales[w].selector for w in scales if missing[w]}
            )
            of_any = of_pod | await self._workloads_of(siblings)
            return Owners(
                desired,
                {uid: workload for uid, workload in of_any.items() if workload in desired},
                [pod for pod in siblings if of_any.get(uid_of(pod)) in desired],
                unsized={uid: w for uid, w in of_pod.items() if w in found and w not in desired},
                recreating={uid_of(pod) for pod in pods if self._is_recreated(pod, of_pod)},
                unwatched=any(workload in desired for workload in others),
            )
        except OarlockError as error:
            return Owners(doubt=f"cannot read the pods' owners: {describe(error)}")

    async def _unwatched_scales(self, workloads: list[Workload]) -> dict[Workload, Scale | None]:
        custom = [w for w in workloads if kind_of(w) not in _UNWATCHED_FIELDS]
        scales = await read_scales(self.kube, self.ctx.key.namespace, custom)
        for kind, fields in _UNWATCHED_FIELDS.items():
            by_uid = {w.uid: w for w in workloads if kind_of(w) == kind}
            wanted = {workload.name for workload in by_uid.values()}
            for obj in await read_named(self.ctx, kind, wanted, fields, live=True):
                if workload := by_uid.get(uid_of(obj)):
                    scales[workload] = scale_of(obj)
        return scales

    def _is_recreated(self, pod: Object, of_pod: dict[str, Workload]) -> bool:
        if not (direct := _owner(pod)):
            return False
        replica_set, deployment = map(self._workloads.get, (direct, of_pod[uid_of(pod)]))
        return bool(
            dig(deployment, "spec", "strategy", "type") == "Recreate"
            and dig(deployment, "spec", "replicas")
            and dig(replica_set, "spec", "replicas") == 0
        )

    async def _siblings(self, pods: Sequence[Object], selectors: set[Selector]) -> list[Object]:
        """The unselected pods that these selectors, of workloads that seem to lack some, find."""
        if not (own := self.rule_set.selector):
            return []
        wider = [s for s in selectors if not set(own.requirements) <= set(s.requirements)]
        if len(wider) > _MOST_SIBLING_LISTS or EVERYTHING in wider:
            wider = [EVERYTHING]
        lists = await asyncio.gather(*map(self._pods, wider))
        # A selected pod that only this later list has must stay missing: nothing counts it as down.
        known = set(map(uid_of, pods))
        found = {uid_of(p): p for listed in lists for p in listed if not own.matches(labels(p))}
        return [pod for uid, pod in found.items() if uid not in known]

    async def _workloads_of(self, pods: Sequence[Object]) -> dict[str, Workload]:
        """By pod UID: its owner, or the Deployment above that."""
        direct = {uid_of(pod): owner for pod in pods if (owner := _owner(pod))}
        await self._load(direct.values())
        above = {
            workload: owner
            for workload in set(direct.values())
            if workload.kind == names.REPLICA_SET.name
            and (obj := self._workloads.get(workload))
            and (owner := _owner(obj))
            and (owner.kind, owner.api_version) == (DEPLOYMENT.name, "")
        }
        await self._load(above.values())
        return {uid: above.get(workload, workload) for uid, workload in direct.items()}

    async def _load(self, workloads: Iterable[Workload]) -> None:
        """Read those of the watched kinds."""
        new = {w for w in workloads if not w.api_version} - self._workloads.keys()
        wanted = {kind: {w.name for w in new if w.kind == kind} for kind in _WORKLOAD_KINDS}
        lists = await asyncio.gather(
            *(
                read_named(self.ctx, kind, wanted[name], _WORKLOAD_FIELDS, live=self.live)
                for name, kind in _WORKLOAD_KINDS.items()
            )
        )
        by_uid = {uid_of(obj): obj for listed in lists for obj in listed}
        self._workloads |= {workload: by_uid.get(workload.uid) for workload in new}


def _owner(obj: Object) -> Workload | None:
    if not (owner := controller_of(obj)):
        return None
    watched = _WORKLOAD_KINDS.get(owner["kind"]) == Kind.of(owner)
    api_version = "" if watched else owner["apiVersion"]
    return Workload(owner["kind"], owner["name"], owner["uid"], api_version)
