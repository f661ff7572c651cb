"""Gathers a plan, and makes its report."""

from collections.abc import Awaitable, Sequence

import msgspec

from oarlock.errors import OarlockError, describe
from oarlock_cli.client import remedies
from oarlock_cli.client.session import Session
from oarlock_cli.errors import NoAnswer, exit_code
from oarlock_cli.output.report import Report
from oarlock_cli.plan import facts, forecast, verdict
from oarlock_cli.plan.checking.dry_run import Intent, check_all
from oarlock_cli.plan.checking.server import DryRunServer
from oarlock_cli.plan.drawing import groups, notes, pages, tree
from oarlock_cli.plan.progress import progress
from oarlock_cli.plan.reading.manifests import Manifest


async def of_manifests(
    session: Session, manifests: Sequence[Manifest], *, delete: bool, manager: str, full: bool
) -> Report:
    named = bool(session.options.namespace)
    intent = Intent(await session.namespace(), only_there=named, delete=delete, manager=manager)
    server = DryRunServer(await session.kube())
    with progress(in_logs=False) as on_progress:
        checked = await check_all(server, manifests, intent)
        plan = facts.Plan(inputs=[facts.Input.of(each) for each in checked])
        error = await _failure_of(forecast.of_inputs(session, plan, checked, on_progress))
    return report(plan, error, full=full)


async def of_everything(session: Session, *, full: bool) -> Report:
    plan = facts.Plan()
    with progress(in_logs=True) as on_progress:
        error = await _failure_of(forecast.of_everything(session, plan, on_progress))
    if error and not plan.steps:
        raise error
    return report(plan, error, full=full)


def report(plan: facts.Plan, error: OarlockError | None = None, *, full: bool = False) -> Report:
    """A fault that it has found counts before what it may have missed: no retry would mend it."""
    plan.error = describe(error) if error else ""
    gap, failed = error or verdict.gap(plan), bool(verdict.faults(plan))
    data = {
        "exitCode": 1 if failed else exit_code(gap) if gap else 0,
        "refusals": msgspec.to_builtins(verdict.refusals(plan)),
        **msgspec.to_builtins(plan),
    }
    outline = (tree if plan.inputs else groups).outline(plan, full=full)
    summary = notes.summary(plan, gap, full=full)
    page, comment = pages.page(outline, summary), pages.comment(outline, summary)
    return Report(data, page, failed, None if failed else gap, comment)


async def _failure_of(asking: Awaitable[None]) -> OarlockError | None:
    """What has been found by then is still worth showing."""
    try:
        await asking
    except OarlockError as raised:
        error = remedies.with_remedy(raised)
        # A gateway that is busy, say, must not be taken for a refusal.
        return NoAnswer(describe(error)) if exit_code(error) == 1 else error
    return None
