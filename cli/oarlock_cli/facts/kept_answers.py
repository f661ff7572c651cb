"""Spares the cluster when a page asks the same costly question every few seconds."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from oarlock import times
from oarlock.errors import OarlockError
from oarlock.util.recent import Recent

T = TypeVar("T")

_CAPACITY = 1000
_REST_PER_SECOND_OF_WORK = 10
_LONGEST_REST_SECONDS = 30
_SECONDS_TO_TAKE_EFFECT = 5
"""A controller needs a moment to act on a write, and to say so in a status."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    read_at: datetime


@dataclass(frozen=True)
class _Kept:
    outcome: Answer[Any] | OarlockError
    version: str
    asked_at: float
    rests_until: float
    lasts_until: float


class KeptAnswers:
    """An answer, or an error, is kept for ten times as long as it took to get.

    So a small cluster is always shown as it is, and a large or slow one is asked less often.
    """

    def __init__(self) -> None:
        self._kept: Recent[Hashable, _Kept] = Recent(_CAPACITY)
        self._keeps_from = -math.inf

    def forget(self) -> None:
        """After a write. What is read before that has taken effect is not kept either."""
        self._keeps_from = asyncio.get_running_loop().time() + _SECONDS_TO_TAKE_EFFECT

    async def get(
        self,
        question: Hashable,
        read: Callable[[], Awaitable[T]],
        *,
        seconds: float = 0,
        version: str = "",
    ) -> Answer[T]:
        """An answer is also kept for `seconds`, as long as `version` stays the same."""
        clock = asyncio.get_running_loop().time
        began, kept = clock(), self._kept.get(question)
        if not (kept and kept.asked_at >= self._keeps_from and _is_good(kept, version, began)):
            outcome: Answer[T] | OarlockError
            try:
                outcome = Answer(await read(), times.now())
            except OarlockError as error:
                outcome, seconds = error, 0
            ended = clock()
            rest = min((ended - began) * _REST_PER_SECOND_OF_WORK, _LONGEST_REST_SECONDS)
            kept = _Kept(outcome, version, began, ended + rest, ended + seconds)
            self._kept[question] = kept
        if isinstance(kept.outcome, OarlockError):
            raise kept.outcome.with_traceback(None)
        return kept.outcome


def _is_good(kept: _Kept, version: str, now: float) -> bool:
    return now < kept.rests_until or (version == kept.version and now < kept.lasts_until)
