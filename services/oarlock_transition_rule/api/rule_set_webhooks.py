"""Keeps other writers off the ledger: an export of a rule set carries an old copy of it."""

from oarlock.admission import Allow, Deny, Review, pointer
from oarlock.errors import Terminal
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_transition_rule.model.ledger import read_ledger
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION

_ADVICE = f"only the service writes {LEDGER_ANNOTATION}, so leave it out of your manifests"


def keep_ledger(review: Review, own_manager: str) -> Allow | Deny:
    """Put the stored ledger back. A damaged one is removed, and a new rule set starts with none.

    The field manager tells accidents from the service's writes. It is no defence against a person,
    who could as well edit the rules.
    """
    written = annotations(review.object).get(LEDGER_ANNOTATION)
    stored = annotations(review.old_object).get(LEDGER_ANNOTATION)
    if written == stored or dig(review.options, "fieldManager") == own_manager:
        return Allow()
    kept = stored if _is_readable(review.old_object) else None
    if written == kept or (review.paused and {written, kept} == {None, "{}"}):
        return Allow()
    if review.paused:  # a patch would be dropped
        return Deny(f"this would change the ledger, which cannot be put back as {review.paused}")
    path = pointer("metadata", "annotations", LEDGER_ANNOTATION)
    patch: list[Object] = [{"op": "remove", "path": path}]
    if kept is not None:
        restored = annotations(review.object) | {LEDGER_ANNOTATION: kept}
        patch = [{"op": "add", "path": pointer("metadata", "annotations"), "value": restored}]
    return Allow(patch, warnings=[] if written is None else [_ADVICE], reason="keep the ledger")


def _is_readable(rule_set: Object | None) -> bool:
    try:
        return read_ledger(rule_set or {}) is not None
    except Terminal:
        return False
