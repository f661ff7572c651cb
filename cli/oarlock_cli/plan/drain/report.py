"""Asks transition-rule for the forecast of a drain, and tells how the command ends."""

from oarlock.errors import OarlockError
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.plan.drain.drawing import as_markdown, as_page
from oarlock_cli.plan.drain.outline import outline_of

_CONTROLLER = "transition-rule"


async def plan_drain(session: Session, request: pb.PlanDrainRequest, *, full: bool) -> Report:
    try:
        plan = await session.ask_service(_CONTROLLER, request, pb.PlanDrainResponse)
    except NoAnswer as error:
        raise NoAnswer(f"the drain was not checked, which takes {_CONTROLLER}: {error}") from None
    return report_of(request, plan, full=full)


def report_of(request: pb.PlanDrainRequest, plan: pb.PlanDrainResponse, *, full: bool) -> Report:
    outline = outline_of(request, plan, full=full)
    return Report(
        as_json(plan),
        as_page(outline),
        failed=plan.verdict == pb.DRAIN_VERDICT_BLOCKED,
        error=_error_of(plan),
        markdown=as_markdown(outline),
    )


def _error_of(plan: pb.PlanDrainResponse) -> OarlockError | None:
    """A drain that was not wholly checked never passes."""
    if plan.verdict != pb.DRAIN_VERDICT_UNKNOWN:
        return None
    first = plan.gaps[0]
    kind = AccessDenied if first.denied else NoAnswer
    return kind(f"not every pod was checked: {first.message}; -n plans one namespace alone")
