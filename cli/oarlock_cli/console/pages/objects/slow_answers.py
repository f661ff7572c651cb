"""Keeps a controller's slow answer from holding up the page, and the page from loading it.

To explain a rule set or a held pod, transition-rule lists all the rule set's pods, which may take
seconds. The same process must answer the API server about each eviction.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from datetime import datetime
from typing import Any, TypeVar

from oarlock.errors import OarlockError
from oarlock.util.recent import Recent
from oarlock.v1.gateway_pb2 import Relation
from oarlock_cli.console.visit import Store
from oarlock_cli.facts.kept_answers import Answer, KeptAnswers
from oarlock_cli.facts.objects import transitions
from oarlock_cli.facts.objects.why import Asker, NotAnsweredYet

T = TypeVar("T")

_PATIENCE_SECONDS = 0.7
_REST_PER_SECOND_OF_WORK = 10
_CAPACITY = 1000


class _Questions:
    """Shared by all visits."""

    def __init__(self) -> None:
        self.running: dict[Hashable, asyncio.Task[None]] = {}
        self.last: Recent[Hashable, Answer[Any] | OarlockError] = Recent(_CAPACITY)
        self.seconds_taken: Recent[Hashable, float] = Recent(_CAPACITY)


class ImpatientAsker(Asker):
    """Gives the last answer if a new one is slow. That goes on, and a later refresh gets it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._questions = store.get(_Questions)
        self.oldest: datetime | None = None
        """When the oldest of the answers that it gave was read."""

    def wants_status(self, relation: Relation) -> bool:
        """A rule set's is left to its own page: it says little of one object that it reads."""
        return relation.root or relation.controller != transitions.CONTROLLER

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
        questions, clock = self._questions, asyncio.get_running_loop().time

        async def timed() -> T:
            began = clock()
            value = await read()
            questions.seconds_taken[question] = clock() - began
            return value

        # KeptAnswers limits its own rest, which is too short for an answer that is always slow.
        rest = (questions.seconds_taken.get(question) or 0) * _REST_PER_SECOND_OF_WORK
        try:
            kept = self._store.get(KeptAnswers)
            questions.last[question] = await kept.get(question, timed, seconds=rest)
        except OarlockError as error:
            questions.last[question] = error
        finally:
            del questions.running[question]
