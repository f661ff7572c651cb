"""Reads what the forecast of a drain needs: live, and only of the namespaces that it touches."""

import asyncio
import dataclasses
from collections.abc import Collection, Sequence

from oarlock import POD, Context, Object
from oarlock.errors import OarlockError
from oarlock.fields import Field, paths, project
from oarlock.keys import DEPLOYMENT
from oarlock.kube import Kube
from oarlock.selectors import EVERYTHING, Selector
from oarlock_transition_rule.decide.drain import kubectl, placement
from oarlock_transition_rule.decide.drain.facts import NamespaceFacts
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import readable_ledger
from oarlock_transition_rule.model.pods import name_of
from oarlock_transition_rule.model.rule_set import RuleSet
from oarlock_transition_rule.store.owners import OwnerReader
from oarlock_transition_rule.store.reads import Source, read_named
from oarlock_transition_rule.store.snapshot import pod_fields
from oarlock_transition_rule.store.surge_reads import DEPLOYMENT_FIELDS, REPLICA_SET_FIELDS
from oarlock_transition_rule.store.workers import for_each

MOST_NAMESPACE_PODS = 20_000

_POD_FIELDS: tuple[Field, ...] = (
    "metadata.labels",
    "metadata.ownerReferences",
    "metadata.creationTimestamp",
    "metadata.deletionTimestamp",
    "spec.nodeName",
    "status.phase",
    "status.conditions",
)
_DRAINED_POD_FIELDS = paths(
    (
        *_POD_FIELDS,
        *placement.POD_FIELDS,
        "spec.volumes",
        ("metadata", "annotations", kubectl.MIRROR_ANNOTATION),
    )
)
_ALL_PODS = RuleSet({}, EVERYTHING, "", ())


async def read_drained_pods(
    kube: Kube,
    nodes: Collection[str],
    namespace: str,
    selector: Selector,
    most: int,
) -> list[Object]:
    """With a list for each node, as kubectl does. It stops once it has more than `most`."""
    pods: list[Object] = []

    async def read(node: str) -> None:
        found = await kube.list(
            POD, namespace, labels=str(selector), fields=f"spec.nodeName={node}"
        )
        pods.extend(project(pod, _DRAINED_POD_FIELDS) for pod in found)

    await for_each(nodes, read, stop=lambda: len(pods) > most)
    return pods


async def read_daemon_sets(ctx: Context, pods: Sequence[Object]) -> set[str]:
    """The names of those that own one of the pods, and exist."""
    wanted = set(filter(None, map(kubectl.daemon_set_of, pods)))
    found = await read_named(ctx, names.DAEMON_SET, wanted, ["metadata.name"], live=True)
    return set(map(name_of, found))


async def with_pods(
    ctx: Context, kube: Kube, facts: NamespaceFacts, extensions: Extensions
) -> NamespaceFacts:
    """Adds what its budgets and rule sets count. Raises OarlockError if that cannot be read."""
    rule_sets = facts.rule_sets
    wanted = [pod_fields(each, extensions) for each in rule_sets]
    fields = (*_POD_FIELDS, *(f for each in wanted for f in each)) if all(wanted) else ()
    source = Source(ctx, kube, True, list(dict.fromkeys(fields)))
    pods = await source.pods(EVERYTHING)
    if len(pods) > MOST_NAMESPACE_PODS:
        raise OarlockError(f"it has over {MOST_NAMESPACE_PODS} pods, which is a plan's limit")

    ledgers = filter(None, (readable_ledger(each.obj) for each in rule_sets))
    remembered = [workload for ledger in ledgers for workload in ledger.workloads]
    owners = await OwnerReader(source, _ALL_PODS).read(pods, remembered, with_unwatched=True)
    if owners.error:
        raise OarlockError(owners.error)
    facts = dataclasses.replace(facts, pods=pods, owners=owners)

    if any(each.of_type("approval") for each in rule_sets):
        approvals = await ctx.list(names.DISRUPTION_APPROVAL, optional=True)
        facts = dataclasses.replace(facts, approvals=approvals)
    if any(each.of_type("surge") for each in rule_sets):
        replica_sets, deployments = await asyncio.gather(
            ctx.list(names.REPLICA_SET, fields=REPLICA_SET_FIELDS),
            ctx.list(DEPLOYMENT, fields=DEPLOYMENT_FIELDS),
        )
        facts = dataclasses.replace(facts, replica_sets=replica_sets, deployments=deployments)
    return facts
