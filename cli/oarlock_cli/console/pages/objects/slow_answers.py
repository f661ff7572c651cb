"""Keeps a controller's slow answer from holding up the page, and the page from loading it.

To explain one pod, transition-rule looks at all the pods of its rule set, which may take seconds.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from datetime import datetime
from typing import Any, TypeVar

from oarlock.errors import OarlockError
from oarlock.util.recent import Recent
from oarlock_cli.console.visit import Store
from oarlock_cli.facts.kept_answers import Answer, KeptAnswers
from oarlock_cli.facts.objects.why import Asker, NotAnsweredYet

T = TypeVar("T")

_PATIENCE_SECONDS = 0.7
_CAPACITY = 1000


class _Questions:
    """Shared by all visits."""

    def __init__(self) -> None:
        self.running: dict[Hashable, asyncio.Task[None]] = {}
        self.last: Recent[Hashable, Answer[Any] | OarlockError] = Recent(_CAPACITY)


class ImpatientAsker(Asker):
    """Gives the last answer if a new one is slow. That goes on, and a later refresh gets it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._questions = store.get(_Questions)
        self.oldest: datetime | None = None
        """When the oldest of the answers that it gave was read."""

    async def ask(self, question: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        running = self._questions.running
        if question not in running:
            running[question] = self._store.tasks.spawn(self._renew(question, read))
        await asyncio.wait([running[question]], timeout=_PATIENCE_SECONDS)
        last: Answer[T] | OarlockError | None = self._questions.last.get(question)
        if last is None:
            raise NotAnsweredYet("the answer is on its way, and will show here")
        if isinstance(last, OarlockError):
            raise last.with_traceback(None)
        self.oldest = min(last.read_at, self.oldest or last.read_at)
        return last.value

    async def _renew(self, question: Hashable, read: Callable[[], Awaitable[T]]) -> None:
        try:
            self._questions.last[question] = await self._store.get(KeptAnswers).get(question, read)
        except OarlockError as error:
            self._questions.last[question] = error
        finally:
            del self._questions.running[question]
