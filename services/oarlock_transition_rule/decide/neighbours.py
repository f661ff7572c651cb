"""The other rule sets of a namespace. A pod takes their slots in name order, so none deadlock."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from oarlock_transition_rule.decide.staging import StagedPod
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.ledger import Ledger, readable_ledger
from oarlock_transition_rule.model.rule_set import RuleSet


@dataclass(frozen=True)
class Neighbour:
    rule_set: RuleSet
    earlier: bool
    """Its name sorts first, so a pod needs its slots first."""
    slots: Mapping[tuple[str, str], Set[str]]
    """By pod UID and stage, the budget rules in which the pod has a slot."""


def neighbour_of(own: RuleSet, other: RuleSet, ledger: Ledger | None = None) -> Neighbour:
    """`ledger` takes the place of the one that `other` has stored."""
    ledger = ledger or readable_ledger(other.obj) or Ledger()
    slots = {
        (entry.uid, entry.stage): set(entry.slots) for entry in ledger.entries if entry.slot_since
    }
    return Neighbour(other, other.name < own.name, slots)


def reason_to_wait(
    staged: StagedPod, neighbours: Iterable[Neighbour], extensions: Extensions
) -> str:
    """Why the pod must first get a slot, or pass a label check, elsewhere; empty if it need not."""
    entry, pod = staged.entry, staged.pod
    # Only labels put a pod into every rule set's stage at once. Requests visit them in order.
    if not entry.marks:
        return ""
    for other in neighbours:
        if not other.rule_set.selects(pod):
            continue
        if check := other.rule_set.failed_label_check(pod, entry.stage, extensions):
            return f"waiting for the rule {check.name} of the rule set {other.rule_set.name}"
        if not other.earlier:
            continue
        slots = other.slots.get((entry.uid, entry.stage), ())
        for rule in other.rule_set.of_stage(entry.stage, "availablePolicy"):
            try:
                if rule.name not in slots and rule.applies_to(pod, extensions):
                    return f"waiting for a slot in the rule set {other.rule_set.name}"
            except ExtensionFailed as error:
                return str(error)
    return ""
