"""A form for manifests, and beside it the plan that the address names."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from oarlock.errors import InvalidInput
from oarlock_cli.client import kinds
from oarlock_cli.client.session import Session
from oarlock_cli.console.addresses import url
from oarlock_cli.console.pages.plan import draft as drafts
from oarlock_cli.console.pages.plan.draft import Draft
from oarlock_cli.console.pages.plan.examples import EXAMPLES
from oarlock_cli.console.pages.plan.jobs import MOST_KEPT, Job, Jobs
from oarlock_cli.console.pages.plan.result import result_of
from oarlock_cli.console.problems import Problem, problem_of
from oarlock_cli.console.visit import Redirect, View, Visit
from oarlock_cli.plan import gathering
from oarlock_cli.plan.checking.dry_run import Intent
from oarlock_cli.plan.forecast import OnProgress
from oarlock_cli.plan.reading.manifests import Manifest

_WAIT_SECONDS = 1.0
"""A plan that takes longer shows its progress, which is updated as often."""
_LOOKUP_SECONDS = 2.0
_LINE = re.compile(rf"{re.escape(drafts.FILE)}, (?:document \d+, )?line (\d+)")


async def show(visit: Visit) -> View | Redirect:
    if visit.posted:
        return await _start(visit)
    if job := visit.store.get(Jobs).find(visit.text("id")):
        return await _of_job(visit, job)
    served = await visit.attempt(_find_knative(visit.session), _LOOKUP_SECONDS)
    return _view(
        "plan/empty.html",
        Draft(namespace=visit.namespace),
        is_forgotten=bool(visit.text("id")),
        has_knative=not isinstance(served, Problem),
        most_kept=MOST_KEPT,
    )


async def _start(visit: Visit) -> View | Redirect:
    example = visit.choice("example", ["", *EXAMPLES])
    draft = Draft(
        # A browser sends each line end as CRLF, whatever was pasted.
        text=EXAMPLES.get(example) or visit.form.get("text", "").replace("\r\n", "\n"),
        namespace=visit.text("default_namespace").strip(),
        delete=visit.choice("operation", ["apply", "delete"]) == "delete",
    )
    try:
        manifests = await asyncio.to_thread(draft.manifests)
        kept = await asyncio.to_thread(draft.without_secrets, manifests)
        work = partial(_plan, visit.session, draft, manifests)
        job = visit.store.get(Jobs).start(kept, work, visit.store.tasks)
    except InvalidInput as error:
        return _of_problem(draft, problem_of(error))
    await asyncio.wait([job.task], timeout=_WAIT_SECONDS)
    if job.task.done() and isinstance(problem := job.task.result(), Problem):
        return _of_problem(draft, problem)
    return Redirect(url("/plan", id=job.id, namespace=visit.namespace))


async def _plan(
    session: Session, draft: Draft, manifests: Sequence[Manifest], on_progress: OnProgress
) -> gathering.Gathered:
    # Not `session.namespace()`, which would fall back on the console's filter.
    namespace = draft.namespace or (await session.kube()).transport.credentials.namespace
    intent = Intent(namespace, only_there=bool(draft.namespace), delete=draft.delete)
    return await gathering.of_manifests(session, manifests, intent, on_progress)


async def _find_knative(session: Session) -> None:
    await (await session.kube()).discovery.resolve(kinds.KNATIVE_SERVICE)


async def _of_job(visit: Visit, job: Job) -> View:
    if not job.task.done():
        return _view("plan/running.html", job.draft, refresh_seconds=_WAIT_SECONDS, job=job)
    outcome = job.task.result()
    if isinstance(outcome, Problem):
        return _of_problem(job.draft, outcome)
    full = visit.choice("view", ["summary", "full"]) == "full"
    result = await asyncio.to_thread(result_of, *outcome, full=full, page=visit.number("page", 1))
    command = job.draft.command(visit.session.options, full=full)
    return _view("plan/result.html", job.draft, job=job, result=result, full=full, command=command)


def _of_problem(draft: Draft, problem: Problem) -> View:
    line = _LINE.match(problem.message)
    return _view("plan/problem.html", draft, problem=problem, line=line[1] if line else "")


def _view(template: str, draft: Draft, refresh_seconds: float = 0, **values: object) -> View:
    form = {"file": drafts.FILE, "most_bytes": drafts.MOST_BYTES, "too_large": drafts.TOO_LARGE}
    return View(template, "Plan", {"draft": draft, **form, **values}, refresh_seconds)
