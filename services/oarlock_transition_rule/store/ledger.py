"""Writes the ledger, on condition that the rule set has not changed since it was read."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from oarlock import Conflict, Context, NotFound, Object, Retry
from oarlock.objects import adding_finalizer
from oarlock.util.backoff import Backoff
from oarlock_transition_rule import metrics
from oarlock_transition_rule.model.ledger import Ledger, read_ledger
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION, finalizer_of

T = TypeVar("T")

_TRIES = 8


async def read_live_rule_set(ctx: Context) -> Object | None:
    """If it has been paused meanwhile, so is the context."""
    return await ctx.get(ctx.key.kind, ctx.key.name, optional=True, live=True)


async def retry_on_conflict(
    ctx: Context, obj: Object | None, attempt: Callable[[Object | None], Awaitable[T]]
) -> T:
    """Run `attempt` on the rule set, and again on a new read each time it loses a race."""
    backoff = Backoff(0.02, 0.5)
    for _ in range(_TRIES):
        try:
            return await attempt(obj)
        except (Conflict, NotFound):
            metrics.conflicts.inc()
        await asyncio.sleep(backoff.next())
        obj = await read_live_rule_set(ctx)
    raise Retry(f"the rule set {ctx.key.name} changed under {_TRIES} attempts to write it")


async def store_ledger(ctx: Context, obj: Object, ledger: Ledger, before: Ledger) -> Object:
    """Also adds the finalizer. Raises Conflict if the rule set has changed since it was read."""
    metadata = adding_finalizer(obj, finalizer_of(obj))
    reasons = ["add the finalizer"] if metadata else []
    # `before` differs from what is stored when it was adopted from the status.
    if ledger != before or before != (read_ledger(obj) or Ledger()):
        metadata["annotations"] = {LEDGER_ANNOTATION: msgspec.json.encode(ledger).decode()}
        reasons.append("record requests and grants")
    if not metadata:
        return obj
    return await ctx.patch(
        obj, {"metadata": metadata}, reason="; ".join(reasons), if_unchanged=True
    )
