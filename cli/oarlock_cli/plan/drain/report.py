"""Asks transition-rule for the forecast of a drain, and tells how the command ends."""

from oarlock.errors import OarlockError
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.plan.drain.drawing import as_markdown, as_page
from oarlock_cli.plan.drain.outline import outline_of

_CONTROLLER = "transition-rule"
_NOT_INSTALLED = (
    f"{_CONTROLLER} plans drains, and is not installed. Install it from the chart: "
    "it holds no eviction until you give it a rule set"
)


async def plan_drain(session: Session, request: pb.PlanDrainRequest, *, full: bool) -> Report:
    try:
        plan = await session.ask_service(_CONTROLLER, request, pb.PlanDrainResponse)
    except NoAnswer as error:
        why = _NOT_INSTALLED if await _is_not_installed(session) else error
        raise NoAnswer(f"the drain was not checked: {why}") from None
    return report_of(request, plan, full=full)


async def _is_not_installed(session: Session) -> bool:
    """False if that cannot be told. The gateway also lists a controller that is down."""
    try:
        if await session.has_replica(_CONTROLLER):
            return False
        overview = await session.overview()
    except OarlockError:
        return False
    return all(each.name != _CONTROLLER for each in overview.controllers)


def report_of(request: pb.PlanDrainRequest, plan: pb.PlanDrainResponse, *, full: bool) -> Report:
    outline = outline_of(request, plan, full=full)
    return Report(
        as_json(plan),
        as_page(outline),
        failed=plan.verdict == pb.DRAIN_VERDICT_BLOCKED,
        error=_error_of(request, plan),
        markdown=as_markdown(outline),
    )


def _error_of(request: pb.PlanDrainRequest, plan: pb.PlanDrainResponse) -> OarlockError | None:
    """A drain that was not wholly checked never passes."""
    if plan.verdict != pb.DRAIN_VERDICT_UNKNOWN:
        return None
    first = plan.gaps[0]
    kind = AccessDenied if first.denied else NoAnswer
    hint = "" if request.namespace else "; use -n to plan one namespace alone"
    return kind(f"not every pod was checked: {first.message}{hint}")
