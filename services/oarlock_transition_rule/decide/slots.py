"""Taking and giving up slots. A pod loses them only once no caller can be acting on them."""

from oarlock_transition_rule.model.ledger import SLOT, Entry


def take_slot(entry: Entry, rule: str) -> None:
    if not entry.slots:
        entry.acts_until = 0  # no caller has been told to go ahead yet
    entry.passes[rule] = SLOT


def give_up_slots(entry: Entry, now: float) -> bool:
    """Unless a caller may still be acting. Returns whether it did."""
    if entry.acts_until is None or now < entry.acts_until:
        return False
    drop_slots(entry)
    return True


def drop_slots(entry: Entry) -> None:
    for rule in entry.slots:
        del entry.passes[rule]
    entry.slot_since = 0
    entry.acts_until = None


def update_slot_times(entry: Entry, passed: bool, now: float) -> None:
    """Note since when the pod has had a slot and, if it is refused, until when it must keep it."""
    if not entry.slots:
        entry.slot_since = 0
    elif not entry.slot_since:
        entry.slot_since = int(now)

    if passed or not entry.slot_since:
        entry.acts_until = None
    elif entry.acts_until is None and not entry.marks:
        # A request's caller acts until its expiry at most. A label's may until the label goes.
        entry.acts_until = max(entry.requests.values())
