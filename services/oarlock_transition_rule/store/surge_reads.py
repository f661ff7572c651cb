"""Reads a policy's released pods, and the Deployments of those and of the pods that ask."""

import asyncio
from collections.abc import Iterable, Sequence, Set

from oarlock import POD, Context, Kind, Object
from oarlock.fields import Field
from oarlock.keys import DEPLOYMENT
from oarlock.selectors import EVERYTHING
from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.model.changes import Change
from oarlock_transition_rule.model.ledger import Ledger
from oarlock_transition_rule.model.names import REPLICA_SET, SURGE_KEY
from oarlock_transition_rule.model.pods import uid_of
from oarlock_transition_rule.model.policy.surge_marks import LONGEST_POLICY_NAME
from oarlock_transition_rule.model.policy.surge_view import SurgeView
from oarlock_transition_rule.model.workloads import is_watched, owner_of, scale_of
from oarlock_transition_rule.store.reads import read_named

REPLICA_SET_FIELDS = ("metadata.ownerReferences", "metadata.deletionTimestamp", "spec.replicas")
DEPLOYMENT_FIELDS = (
    "metadata.deletionTimestamp",
    "spec.replicas",
    "spec.selector",
    "spec.strategy.type",
    "spec.minReadySeconds",
)
_MOST_LISTS = 8
"""For more Deployments than this, one list of the namespace's pods is cheaper."""


async def read_surges(
    ctx: Context, snapshot: Snapshot, changes: Sequence[Change], fields: Sequence[Field], live: bool
) -> SurgeView:
    ledger = snapshot.ledger
    surged = await read_surged_pods(ctx, ledger, snapshot.pods, fields, live=live)
    staged = {each.uid for each in (*changes, *ledger.entries)}
    judged = [pod for pod in snapshot.pods if uid_of(pod) in staged]
    if not (snapshot.rule_set.of_type("surge") and (judged or surged)):
        return SurgeView.of(surged, (), (), ())

    concerned = [*judged, *surged]
    replica_sets = await _read_replica_sets(ctx, _owner_names(concerned, REPLICA_SET), live)
    names = _owner_names([*concerned, *replica_sets], DEPLOYMENT)
    deployments = await read_named(ctx, DEPLOYMENT, names, DEPLOYMENT_FIELDS, live=live)
    selectors = {scale_of(deployment).selector for deployment in deployments}
    if len(selectors) > _MOST_LISTS:
        selectors = {EVERYTHING}
    lists = await asyncio.gather(
        *(ctx.list(POD, selector=each, fields=fields, live=live) for each in selectors)
    )
    pods = {uid_of(pod): pod for listed in lists for pod in listed}.values()
    unread = _owner_names(pods, REPLICA_SET) - _owner_names(concerned, REPLICA_SET)
    replica_sets += await _read_replica_sets(ctx, unread, live)
    return SurgeView.of(surged, pods, replica_sets, deployments)


async def read_surged_pods(
    ctx: Context,
    ledger: Ledger,
    selected: Sequence[Object] = (),
    fields: Sequence[Field] = (),
    *,
    live: bool,
) -> list[Object]:
    """Those with the policy's label or a record. A selected one is given as it is in `selected`."""
    found = {}
    if len(ctx.key.name) <= LONGEST_POLICY_NAME:
        labelled = await ctx.list(POD, selector={SURGE_KEY: ctx.key.name}, fields=fields, live=live)
        found = {uid_of(pod): pod for pod in labelled}
    wanted = {*found, *(surge.uid for surge in ledger.surges)}
    found |= {uid_of(pod): pod for pod in selected if uid_of(pod) in wanted}
    names = {surge.pod for surge in ledger.surges if surge.uid not in found}
    named = await read_named(ctx, POD, names, fields, live=live)
    return [*found.values(), *(pod for pod in named if uid_of(pod) in wanted)]


async def _read_replica_sets(ctx: Context, names: Set[str], live: bool) -> list[Object]:
    return await read_named(ctx, REPLICA_SET, names, REPLICA_SET_FIELDS, live=live)


def _owner_names(objects: Iterable[Object], kind: Kind) -> set[str]:
    owners = filter(None, map(owner_of, objects))
    return {owner.name for owner in owners if owner.kind == kind.name and is_watched(owner)}
