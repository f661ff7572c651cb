"""Lets callers that arrive together share one write to a rule set."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from oarlock import Key
from oarlock_transition_rule.model.changes import Change

C = TypeVar("C", bound=Change)
R = TypeVar("R")


@dataclass(eq=False)
class _Submission(Generic[C, R]):
    change: C
    caller: str
    result: R | None = None


@dataclass
class _Queue(Generic[C, R]):
    """The changes that wait for one rule set. Whoever gets the lock applies them all."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    submissions: list[_Submission[C, R]] = field(default_factory=list)


class Batches(Generic[C, R]):
    def __init__(self, apply: Callable[[Key, Sequence[C], str], Awaitable[R]]) -> None:
        """`apply` gets the changes and the names of their callers. It must not return None."""
        self._apply = apply
        self._queues: weakref.WeakValueDictionary[Key, _Queue[C, R]] = weakref.WeakValueDictionary()

    async def submit(self, key: Key, change: C, caller: str) -> R:
        queue = self._queues.setdefault(key, _Queue())
        own: _Submission[C, R] = _Submission(change, caller)
        queue.submissions.append(own)
        try:
            async with queue.lock:
                if own.result is not None:
                    return own.result
                batch = [each for each in queue.submissions if each.result is None]
                callers = ", ".join(sorted({each.caller for each in batch}))
                result = await self._apply(key, [each.change for each in batch], callers)
                for each in batch:
                    each.result = result
                return result
        finally:
            queue.submissions.remove(own)
