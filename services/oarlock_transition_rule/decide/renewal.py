"""Keeping a refused request in the ledger, which needs no look at the pods."""

from collections.abc import Iterable

from oarlock_transition_rule.model.changes import Request
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Entry, Ledger

_GUARD_SHORTFALL_SECONDS = 60


def needs_renewal(entry: Entry, request: Request) -> bool:
    """Whether the stored expiry is too far short of the one wanted.

    Each write of the ledger wakes a reconcile of every pod, so the guard's refusals write seldom.
    A gRPC caller named its `ttl`, and gets all of it.
    """
    shortfall = request.until - entry.requests[request.id]
    return shortfall >= _GUARD_SHORTFALL_SECONDS if request.id == GUARD_REQUEST else shortfall > 0


def renewed(ledger: Ledger, requests: Iterable[Request], now: float) -> Ledger:
    """Extends those that are still open. To open or revive one takes an evaluation."""
    ledger = ledger.copy()
    for request in requests:
        entry = ledger.find(request.uid, request.stage)
        if entry and now < entry.requests.get(request.id, 0) < request.until:
            entry.requests[request.id] = request.until
    return ledger
