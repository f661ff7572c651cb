"""When a pod that cannot go may lose its slots: only once nobody can be acting on them."""

from oarlock_transition_rule.model.ledger import Entry
from oarlock_transition_rule.model.rule_set import SLOT


def slots_of(entry: Entry) -> list[str]:
    """The names of the budgets in which it has one."""
    return [rule for rule, digest in entry.passes.items() if digest == SLOT]


def take_slot(entry: Entry, rule: str) -> None:
    if not slots_of(entry):
        entry.acts_until = 0
    entry.passes[rule] = SLOT


def give_up_slots(entry: Entry, now: float) -> bool:
    """Returns whether it did."""
    if entry.acts_until is None or now < entry.acts_until:
        return False
    for rule in slots_of(entry):
        del entry.passes[rule]
    entry.held, entry.acts_until = 0, None
    return True


def note_verdict(entry: Entry, passed: bool, now: float) -> None:
    """A request's caller acts until its expiry at most, but a label's for as long as it stays."""
    entry.held = (entry.held or int(now)) if slots_of(entry) else 0
    if passed or not entry.held:
        entry.acts_until = None
    elif entry.acts_until is None and not entry.marks:
        entry.acts_until = max(entry.requests.values())
