"""The other rule sets of a namespace. A pod takes their slots in name order, so none deadlock."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from oarlock.errors import Terminal
from oarlock_transition_rule.decide.staging import Stay
from oarlock_transition_rule.model.extensions import ExtensionFailed, Extensions
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.rule_set import SLOT, RuleSet


@dataclass(frozen=True)
class Neighbour:
    rule_set: RuleSet
    earlier: bool
    slots: Mapping[tuple[str, str], Set[str]]
    """The budget rules that each pod UID and stage has passed."""


def neighbour_of(own: RuleSet, other: RuleSet) -> Neighbour:
    try:
        ledger = read_ledger(other.obj) or Ledger()
    except Terminal:
        ledger = Ledger()
    slots = {
        (entry.uid, entry.stage): {rule for rule, digest in entry.passes.items() if digest == SLOT}
        for entry in ledger.entries
        if entry.held
    }
    return Neighbour(other, other.name < own.name, slots)


def owed_slot(stay: Stay, neighbours: Iterable[Neighbour], extensions: Extensions) -> str:
    """Why the pod must first get a slot, or pass a label check, elsewhere; empty if it need not.

    Only labels put a pod into every rule set's stage at once. Requests visit them in order.
    """
    entry = stay.entry
    for other in neighbours:
        if not (entry.marks and other.rule_set.selects(stay.pod)):
            continue
        if check := other.rule_set.failed_check(stay.pod, entry.stage, extensions):
            return f"waiting for the rule {check.name} of the rule set {other.rule_set.name}"
        if not other.earlier:
            continue
        has = other.slots.get((entry.uid, entry.stage), ())
        for rule in other.rule_set.of_stage(entry.stage, "availablePolicy"):
            try:
                if rule.name not in has and rule.applies_to(stay.pod, extensions):
                    return f"waiting for a slot in the rule set {other.rule_set.name}"
            except ExtensionFailed as error:
                return str(error)
    return ""
