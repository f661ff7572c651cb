"""Which pods get an entry in the ledger, whose size is limited."""

from collections.abc import Sequence

import msgspec

from oarlock_transition_rule.decide.plan import Snapshot
from oarlock_transition_rule.decide.policy.gates import GATE_TYPES
from oarlock_transition_rule.decide.policy.surge_records import (
    most_new_record_bytes,
    most_record_bytes,
)
from oarlock_transition_rule.decide.policy.zone_turn import MOST_TURN_BYTES
from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.ledger import Entry, Headcount, Surge
from oarlock_transition_rule.model.pods import is_serving
from oarlock_transition_rule.model.rule_set import RuleSet

_TASK_SHARE = 0.15
"""Of the ledger's space, what entries must leave for tasks."""
_GRANT_BYTES = len(',"passes":,"held":1700000000,"task":"12345678","acts_until":0')
"""What the rules can add to an entry's JSON, beside the passes themselves."""
_GATE_BYTES = len(',"keeps_until":1700000000,"approval":"12345678"')


def choose_recorded(
    staged_pods: Sequence[StagedPod],
    surges: Sequence[Surge],
    snapshot: Snapshot,
    extensions: Extensions,
    space: int,
) -> None:
    """Set `recorded`, oldest first, while `space` bytes could hold all that may be granted.

    Pods that only wait must not keep out those that could go: one that fails a label check needs
    no entry, and one that is down comes before the others.
    """
    rule_set = snapshot.rule_set
    free = int(space * (1 - _TASK_SHARE)) - _size_of_unstaged_workloads(snapshot, staged_pods)
    free -= sum(map(most_record_bytes, surges))
    if rule_set.zone_budget:
        free -= MOST_TURN_BYTES
    stages = {staged.entry.stage for staged in staged_pods}
    growth = {stage: _most_growth(rule_set, stage) for stage in stages}

    def needs_entry(staged: StagedPod) -> bool:
        if staged.entry.requests:
            return True
        stage = staged.entry.stage
        return growth[stage] > 0 and not rule_set.failed_label_check(staged.pod, stage, extensions)

    counted_owners, surging = set(), {surge.deployment for surge in surges}
    for staged in sorted(staged_pods, key=_priority):
        entry, must_keep = staged.entry, _must_keep(staged)
        if not (must_keep or needs_entry(staged)):
            staged.recorded = False
            continue
        free -= _size_before_rules(entry) + growth[entry.stage]
        owner = snapshot.owners.of(entry.uid)
        if owner and owner not in counted_owners:  # a grant makes the ledger remember it
            counted_owners.add(owner)
            free -= json_size(Headcount(owner, len(staged_pods), entry.since))
        deployment = snapshot.surges.deployments.get(entry.uid)
        if deployment and deployment.workload.name not in surging:
            surging.add(deployment.workload.name)
            free -= most_new_record_bytes(staged.name)
        staged.recorded = must_keep or free >= 0


def _must_keep(staged: StagedPod) -> bool:
    return staged.recorded and not staged.entry.only_waits


def _priority(staged: StagedPod) -> tuple[bool, bool, bool]:
    """First the entries that must be kept, then pods that are down, then those with an entry."""
    return not _must_keep(staged), is_serving(staged.pod), not staged.recorded


def _size_before_rules(entry: Entry) -> int:
    bare = msgspec.structs.replace(entry, passes={}, slot_since=0, task_key="", acts_until=None)
    return json_size(msgspec.structs.replace(bare, keeps_until=None, reported_approval=""))


def _most_growth(rule_set: RuleSet, stage: str) -> int:
    """The most bytes that the stage's rules add to an entry. Label checks add none."""
    growth = _GATE_BYTES if rule_set.of_stage(stage, *GATE_TYPES) else 0
    remembered = [r for r in rule_set.of_stage(stage) if r.type not in ("labelCheck", *GATE_TYPES)]
    if remembered:
        growth += _GRANT_BYTES + sum(json_size({rule.name: rule.digest}) for rule in remembered)
    return growth


def _size_of_unstaged_workloads(snapshot: Snapshot, staged_pods: Sequence[StagedPod]) -> int:
    """The bytes of the remembered workloads that have no pod in a stage."""
    owners = {snapshot.owners.of(staged.entry.uid) for staged in staged_pods}
    workloads = [workload for workload in snapshot.ledger.workloads if workload not in owners]
    headcounts = [count for count in snapshot.ledger.headcounts if count.workload not in owners]
    return json_size(workloads) + json_size(headcounts)
