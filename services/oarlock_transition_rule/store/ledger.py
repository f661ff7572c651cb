"""Conditional writes to a rule set."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from oarlock import Context, Retry
from oarlock.keys import Object
from oarlock.kube import Conflict, NotFound
from oarlock.util.backoff import Backoff
from oarlock_transition_rule.metrics import conflicts
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.names import FINALIZER, LEDGER_ANNOTATION, RULE_SET

T = TypeVar("T")

_TRIES = 8


async def reread(ctx: Context) -> Object | None:
    """The rule set, live. If it has been paused meanwhile, so is the context."""
    return await ctx.get(RULE_SET, ctx.key.name, optional=True, live=True)


async def until_no_conflict(
    ctx: Context, obj: Object | None, attempt: Callable[[Object | None], Awaitable[T]]
) -> T:
    """Run `attempt` on the rule set, and again on a new read each time it loses a race."""
    backoff = Backoff(0.02, 0.5)
    for _ in range(_TRIES):
        try:
            return await attempt(obj)
        except (Conflict, NotFound):
            conflicts.inc()
        await asyncio.sleep(backoff.next())
        obj = await reread(ctx)
    raise Retry(f"the rule set {ctx.key.name} changed under {_TRIES} attempts to write it")


async def store_ledger(ctx: Context, obj: Object, ledger: Ledger, before: Ledger) -> Object:
    """Also adds the finalizer. Raises Conflict if the rule set has changed since it was read."""
    changes: dict[str, Object] = {}
    if FINALIZER not in (finalizers := obj["metadata"].get("finalizers") or []):
        changes["add the finalizer"] = {"finalizers": [*finalizers, FINALIZER]}
    # `before` differs from what is stored when it was adopted from the status.
    if not ledger == before == (read_ledger(obj) or Ledger()):
        text = msgspec.json.encode(ledger).decode()
        changes["record requests and grants"] = {"annotations": {LEDGER_ANNOTATION: text}}
    if not changes:
        return obj
    metadata = {name: value for change in changes.values() for name, value in change.items()}
    return await ctx.patch(
        obj, {"metadata": metadata}, reason="; ".join(changes), if_unchanged=True
    )
