"""The command's way to a plan, and its report."""

from collections.abc import Sequence

import msgspec

from oarlock.errors import OarlockError, describe
from oarlock_cli.client.session import Session
from oarlock_cli.errors import exit_code
from oarlock_cli.output.report import Report
from oarlock_cli.plan import facts, gathering, verdict
from oarlock_cli.plan.checking.dry_run import Intent
from oarlock_cli.plan.drawing import groups, pages, rows
from oarlock_cli.plan.outline import notes, tree
from oarlock_cli.plan.progress import progress
from oarlock_cli.plan.reading.manifests import Manifest


async def of_manifests(
    session: Session, manifests: Sequence[Manifest], *, delete: bool, manager: str, full: bool
) -> Report:
    named = bool(session.options.namespace)
    intent = Intent(await session.namespace(), only_there=named, delete=delete, manager=manager)
    with progress(in_logs=False) as on_progress:
        plan, error = await gathering.of_manifests(session, manifests, intent, on_progress)
    return report(plan, error, full=full)


async def of_everything(session: Session, *, full: bool) -> Report:
    with progress(in_logs=True) as on_progress:
        plan, error = await gathering.of_everything(session, on_progress)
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
    if plan.inputs:
        outline = rows.of_tree(tree.branches(plan, full=full))
    else:
        outline = groups.outline(plan, full=full)
    summary = notes.summary(plan, gap, full=full)
    page, comment = pages.page(outline, summary), pages.comment(outline, summary)
    return Report(data, page, failed, None if failed else gap, comment)
