"""What a pass reads, from the gateway's cache or live."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from oarlock import Context
from oarlock.errors import OarlockError, describe
from oarlock.fields import Field, dig
from oarlock.keys import DEPLOYMENT, POD, Kind, Object
from oarlock.objects import controller_of, is_terminating, labels
from oarlock.selectors import Selector
from oarlock_transition_rule import names
from oarlock_transition_rule.adoption import adopt
from oarlock_transition_rule.census import Owners, count_missing, uid_of
from oarlock_transition_rule.evaluation import Environment, Snapshot
from oarlock_transition_rule.ledger import Workload, read_ledger
from oarlock_transition_rule.neighbours import Neighbour, neighbour_of
from oarlock_transition_rule.parameters import reads_pod_fields
from oarlock_transition_rule.rules import RuleSet, parse_rule_set

_WORKLOAD_KINDS = {
    kind.name: kind for kind in (DEPLOYMENT, names.REPLICA_SET, names.STATEFUL_SET, names.COLLA_SET)
}
_OWNED = ("metadata.ownerReferences", "metadata.deletionTimestamp")
_WORKLOAD_FIELDS = (*_OWNED, "spec.replicas", "spec.selector")
_POD_FIELDS = (
    *_OWNED,
    "metadata.labels",
    "metadata.creationTimestamp",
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
    rule_set: RuleSet
    environment: Environment
    live: bool
    _workloads: dict[Workload, Object | None] = field(default_factory=dict)

    async def snapshot(self, now: float) -> Snapshot:
        rule_set, extensions = self.rule_set, self.environment.extensions
        ledger = read_ledger(rule_set.obj)
        pods = await self._pods(rule_set.selector) if rule_set.selector else []
        ledger = ledger or adopt(rule_set, pods, extensions, self.environment.runner.name, now)
        if not rule_set.has_budget:
            return Snapshot(rule_set, ledger, pods)
        owners, neighbours = await asyncio.gather(
            self._owners(pods, ledger.workloads), self._neighbours(pods)
        )
        return Snapshot(rule_set, ledger, pods, owners, neighbours)

    async def _pods(self, selector: Selector) -> list[Object]:
        whole = self.environment.extensions.need_whole_pods or any(
            rule.type == "webhook" and reads_pod_fields(rule.spec) for rule in self.rule_set.rules
        )
        detail = ("metadata", "annotations", names.detail_annotation(self.rule_set.name))
        fields = () if whole else (*_POD_FIELDS, detail)
        return await self.ctx.list(POD, selector=selector, fields=fields, live=self.live)

    async def _neighbours(self, pods: Sequence[Object]) -> list[Neighbour]:
        extensions = self.environment.extensions
        if not any(extensions.marks(pod, s) for pod in pods for s in extensions.stage_names):
            return []
        found = await self.ctx.list(names.RULE_SET, fields=_NEIGHBOUR_FIELDS, live=self.live)
        others = (parse_rule_set(obj, self.environment.skipped_types) for obj in found)
        return [neighbour_of(self.rule_set, o) for o in others if o.name != self.rule_set.name]

    async def _owners(self, pods: Sequence[Object], remembered: Sequence[Workload]) -> Owners:
        try:
            of_pod = await self._workloads_of(pods)
            await self._load(remembered)
            found = {w: obj for w in {*of_pod.values(), *remembered} if (obj := self._workloads[w])}
            desired = {workload: _desired(obj) for workload, obj in found.items()}
            missing = count_missing(pods, Owners(desired, of_pod))
            siblings = await self._siblings(pods, (found[w] for w in found if missing[w]))
            return Owners(desired, of_pod | await self._workloads_of(siblings), siblings)
        except OarlockError as error:
            return Owners(doubt=f"cannot read the pods' owners: {describe(error)}")

    async def _siblings(self, pods: Sequence[Object], short: Iterable[Object]) -> list[Object]:
        """The unselected pods of workloads that seem to lack some."""
        if not (own := self.rule_set.selector):
            return []
        selectors = {Selector.from_spec(dig(obj, "spec", "selector")) for obj in short}
        wider = [s for s in selectors if not set(own.requirements) <= set(s.requirements)]
        lists = await asyncio.gather(*map(self._pods, wider))
        # A selected pod that only this later list has must stay missing: nothing counts it as down.
        known = set(map(uid_of, pods))
        found = {uid_of(p): p for listed in lists for p in listed if not own.matches(labels(p))}
        return [pod for uid, pod in found.items() if uid not in known]

    async def _workloads_of(self, pods: Sequence[Object]) -> dict[str, Workload]:
        """By pod UID: its controller, or the Deployment above that, if it exists."""
        direct = {uid_of(pod): owner for pod in pods if (owner := _controller(pod))}
        await self._load(direct.values())
        above = {
            workload: owner
            for workload in set(direct.values())
            if workload.kind == names.REPLICA_SET.name
            and (obj := self._workloads[workload])
            and (owner := _controller(obj))
            and owner.kind == DEPLOYMENT.name
        }
        await self._load(above.values())
        top = {uid: above.get(workload, workload) for uid, workload in direct.items()}
        return {uid: workload for uid, workload in top.items() if self._workloads[workload]}

    async def _load(self, workloads: Iterable[Workload]) -> None:
        new = set(workloads) - self._workloads.keys()
        wanted = {kind: {w.name for w in new if w.kind == kind} for kind in _WORKLOAD_KINDS}
        lists = await asyncio.gather(
            *(
                read_named(self.ctx, kind, wanted[name], _WORKLOAD_FIELDS, live=self.live)
                for name, kind in _WORKLOAD_KINDS.items()
            )
        )
        by_uid = {uid_of(obj): obj for listed in lists for obj in listed}
        self._workloads |= {workload: by_uid.get(workload.uid) for workload in new}


def _controller(obj: Object) -> Workload | None:
    owner = controller_of(obj)
    if owner and _WORKLOAD_KINDS.get(owner["kind"]) == Kind.of(owner):
        return Workload(owner["kind"], owner["name"], owner["uid"])
    return None


def _desired(workload: Object) -> int:
    return 0 if is_terminating(workload) else int(dig(workload, "spec", "replicas", default=1))
