"""Keeping a refused request in the ledger, which needs no look at the pods."""

from collections.abc import Iterable

from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.ledger import Entry, Ledger

_MOST_SHORTFALL_SECONDS = 60


def needs_renewal(entry: Entry, request: Request, now: float) -> bool:
    """Whether the stored expiry is a minute, or half the request's time, short of the one wanted.

    Each write of the ledger wakes a reconcile of every pod, so a refusal writes seldom. Nobody
    acts on a refusal, and a pass always stores its full expiry.
    """
    shortfall = request.until - entry.requests[request.id]
    return shortfall >= min(_MOST_SHORTFALL_SECONDS, (request.until - now) / 2)


def renewed(ledger: Ledger, requests: Iterable[Request], now: float) -> Ledger:
    """Extends those that are still open. To open or revive one takes an evaluation."""
    ledger = ledger.copy()
    for request in requests:
        entry = ledger.find(request.uid, request.stage)
        if entry and now < entry.requests.get(request.id, 0) < request.until:
            entry.requests[request.id] = request.until
    return ledger
