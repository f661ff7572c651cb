"""The forecast of a drain as the command prints it, and how the command ends."""

from oarlock.errors import OarlockError
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.output.report import Report, as_json
from oarlock_cli.plan.drain.drawing import as_markdown, as_page
from oarlock_cli.plan.drain.forecast import forecast_drain
from oarlock_cli.plan.drain.outline import outline_of


async def plan_drain(session: Session, request: pb.PlanDrainRequest, *, full: bool) -> Report:
    return report_of(request, await forecast_drain(session, request), full=full)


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
