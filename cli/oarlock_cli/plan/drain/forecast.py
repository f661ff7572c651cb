"""Asks transition-rule for the forecast of a drain."""

from oarlock.errors import OarlockError
from oarlock.v1 import transition_pb2 as pb
from oarlock_cli.client.session import Session
from oarlock_cli.errors import NoAnswer
from oarlock_cli.facts.objects.transitions import CONTROLLER

_NOT_INSTALLED = (
    f"{CONTROLLER} plans drains, and is not installed. Install it from the chart: "
    "it holds no eviction until you give it a rule set"
)


async def forecast_drain(session: Session, request: pb.PlanDrainRequest) -> pb.PlanDrainResponse:
    try:
        return await session.ask_service(CONTROLLER, request, pb.PlanDrainResponse)
    except NoAnswer as error:
        why = _NOT_INSTALLED if await _is_not_installed(session) else error
        raise NoAnswer(f"the drain was not checked: {why}") from None


async def _is_not_installed(session: Session) -> bool:
    """False if that cannot be told. The gateway also lists a controller that is down."""
    try:
        if await session.has_replica(CONTROLLER):
            return False
        overview = await session.overview()
    except OarlockError:
        return False
    return all(each.name != CONTROLLER for each in overview.controllers)
