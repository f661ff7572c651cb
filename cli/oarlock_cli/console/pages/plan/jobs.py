"""The plans that the console is making or has made. They live in its memory alone."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

import msgspec

from oarlock import times
from oarlock.errors import InvalidInput, OarlockError
from oarlock.host.tasks import Tasks
from oarlock_cli.console.pages.plan.draft import Draft
from oarlock_cli.console.problems import Problem, problem_of
from oarlock_cli.plan.forecast import OnProgress
from oarlock_cli.plan.gathering import Gathered

MOST_KEPT = 20
MOST_BYTES_KEPT = 64 << 20
"""Of the plans, as JSON."""
MOST_AT_ONCE = 4

Work = Callable[[OnProgress], Awaitable[Gathered]]


class Job:
    """One plan. It goes on whether or not a browser waits for it."""

    def __init__(self, draft: Draft, work: Work, tasks: Tasks) -> None:
        self.id = secrets.token_hex(6)
        self.draft = draft
        self.began_at = times.now()
        self.done = self.total = 0
        """Keys. The total is 0 until the gateway has planned the first."""
        self.size = 0
        self.task: asyncio.Task[Gathered | Problem] = tasks.spawn(self._run(work), "plan")

    async def _run(self, work: Work) -> Gathered | Problem:
        try:
            plan, error = await work(self._advance)
        except OarlockError as failure:
            return problem_of(failure)
        self.size = len(msgspec.json.encode(plan))
        return plan, error

    def _advance(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}

    def start(self, draft: Draft, work: Work, tasks: Tasks) -> Job:
        if sum(not job.task.done() for job in self._jobs.values()) >= MOST_AT_ONCE:
            raise InvalidInput(f"{MOST_AT_ONCE} plans are being made: try again when one has ended")
        job = Job(draft, work, tasks)
        job.task.add_done_callback(lambda _: self._forget_oldest())
        self._jobs[job.id] = job
        return job

    def find(self, id_: str) -> Job | None:
        return self._jobs.get(id_)

    def _forget_oldest(self) -> None:
        """The latest stays, however large it is."""
        ended = [job for job in self._jobs.values() if job.task.done()]
        while len(ended) > 1 and (
            len(ended) > MOST_KEPT or sum(job.size for job in ended) > MOST_BYTES_KEPT
        ):
            del self._jobs[ended.pop(0).id]
