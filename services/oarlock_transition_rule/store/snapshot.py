"""Reads all that one decision needs, from the gateway's cache or live."""

import asyncio
from collections.abc import Sequence

from oarlock import Context
from oarlock.fields import Field
from oarlock.kube import Kube
from oarlock_transition_rule.decide.adoption import adopt
from oarlock_transition_rule.decide.neighbours import Neighbour, neighbour_of
from oarlock_transition_rule.decide.plan import Environment, Snapshot
from oarlock_transition_rule.model import names
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import read_ledger
from oarlock_transition_rule.model.rule_set import RuleSet, guarded_routes, parse_rule_set
from oarlock_transition_rule.store.owners import OwnerReader
from oarlock_transition_rule.store.reads import Source

_POD_FIELDS = (
    "metadata.ownerReferences",
    "metadata.deletionTimestamp",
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


async def read_snapshot(
    ctx: Context, kube: Kube, rule_set: RuleSet, environment: Environment, now: float, *, live: bool
) -> Snapshot:
    """The rule set is read first, so that live pods are no older than any release in its ledger."""
    extensions = environment.extensions
    source = Source(ctx, kube, live, pod_fields(rule_set, extensions))
    ledger = read_ledger(rule_set.obj)
    pods = await source.pods(rule_set.selector) if rule_set.selector else []
    if ledger is None:
        ledger = adopt(rule_set, pods, extensions, environment.replica.name, now)
    # Only budgets, and the deletes of a Recreate rollout, look at owners.
    if not (rule_set.has_budget or "delete" in guarded_routes(rule_set.obj)):
        return Snapshot(rule_set, ledger, pods)

    any_marked = rule_set.marks_any(pods, extensions)
    idle = not (any_marked or ledger.entries or ledger.workloads or ledger.headcounts)
    # Unwatched workloads cost live reads, which a reconcile with nothing to judge can spare.
    # A zoneBudget cannot: it must know each workload before that loses its last pod.
    spared = idle and source.cached and not rule_set.zone_budget
    with_unwatched = rule_set.has_budget and not spared
    reading_owners = OwnerReader(source, rule_set).read(pods, ledger.workloads, with_unwatched)
    # Only a pod that a label puts in a stage waits for the slots of other rule sets.
    if not (any_marked and rule_set.has_budget):
        return Snapshot(rule_set, ledger, pods, await reading_owners)
    owners, neighbours = await asyncio.gather(
        reading_owners, _read_neighbours(source, rule_set, environment.skipped_types)
    )
    return Snapshot(rule_set, ledger, pods, owners, neighbours)


def pod_fields(rule_set: RuleSet, extensions: Extensions) -> Sequence[Field]:
    """Empty for whole pods."""
    if rule_set.needs_whole_pods(extensions):
        return ()
    if rule_set.is_policy:
        return (*_POD_FIELDS, "spec.nodeName", ("metadata", "annotations", names.SURGE_KEY))
    return (*_POD_FIELDS, ("metadata", "annotations", names.detail_annotation(rule_set.name)))


async def _read_neighbours(
    source: Source, own: RuleSet, skipped_types: Sequence[str]
) -> list[Neighbour]:
    found = await source.ctx.list(names.RULE_SET, fields=_NEIGHBOUR_FIELDS, live=source.live)
    rule_sets = (parse_rule_set(obj, skipped_types) for obj in found)
    return [neighbour_of(own, other) for other in rule_sets if other.name != own.name]
