"""What reconciles have said needs attention, as far as a caller may see it."""

import asyncio
import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oarlock import times
from oarlock.attention import Attention
from oarlock.keys import Key, Kind
from oarlock.rpc.access import Caller
from oarlock.v1 import controller_pb2, gateway_pb2
from oarlock_gateway.dispatch.dispatcher import Dispatcher

_MOST_LISTED = 20
_REVIEWS_AT_ONCE = 16


class _Held(NamedTuple):
    key: Key
    """Whose reconcile reported it."""
    item: Attention

    @property
    def object(self) -> Key:
        return self.item.about if isinstance(self.item.about, Key) else self.key


async def add_to(
    status: gateway_pb2.ControllerStatus, dispatcher: Dispatcher, namespace: str, caller: Caller
) -> None:
    """The newest are listed, since what has been wrong for weeks would hide tonight's trouble."""
    scheduler = dispatcher.scheduler
    held, checked = [], 0
    for key, state in scheduler.key_states.items():
        checked += state.attention is not None
        if state.attention:
            held += [_Held(key, item) for item in state.attention]
    if scheduler.leading:
        status.unchecked = max(len(scheduler.root_keys) - checked, 0)
    if namespace:
        held = [each for each in held if each.object.namespace == namespace]
    items = await _shown(held, caller)
    status.attention_count = len(items)
    newest = heapq.nlargest(_MOST_LISTED, items, key=lambda item: item.since or 0)
    status.attention.extend(item.to_proto() for item in newest)


async def of_key(
    dispatcher: Dispatcher, key: Key, caller: Caller
) -> list[controller_pb2.Attention]:
    state = dispatcher.scheduler.key_states.get(key)
    held = [_Held(key, item) for item in (state and state.attention) or ()]
    return [item.to_proto() for item in await _shown(held, caller)]


async def _shown(held: Sequence[_Held], caller: Caller) -> list[Attention]:
    """An item can tell of its key as well as of its object, so the caller must see both."""
    now = times.now()
    due = [each for each in held if each.item.is_due(now)]
    hidden = await _hidden_scopes((key for each in due for key in (each.key, each.object)), caller)
    return [
        each.item
        for each in due
        if not (hidden and hidden.intersection(map(_scope, (each.key, each.object))))
    ]


async def _hidden_scopes(keys: Iterable[Key], caller: Caller) -> set[tuple[Kind, str]]:
    """Asks once for each kind and namespace, and not for each object."""
    scopes = set(map(_scope, keys))
    kinds = {kind for kind, _ in scopes}
    everywhere = {kind for kind in kinds if await caller.may_know(kind, "")}
    doubtful = [scope for scope in scopes if scope[0] not in everywhere]
    hidden = set()
    for start in range(0, len(doubtful), _REVIEWS_AT_ONCE):
        batch = doubtful[start : start + _REVIEWS_AT_ONCE]
        answers = await asyncio.gather(*(caller.may_know(*scope) for scope in batch))
        hidden |= {scope for scope, allowed in zip(batch, answers, strict=True) if not allowed}
    return hidden


def _scope(key: Key) -> tuple[Kind, str]:
    return key.kind, key.namespace
