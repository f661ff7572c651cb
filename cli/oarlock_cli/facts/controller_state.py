"""Whether a controller is at work, so that the statuses it writes can be trusted."""

import asyncio

from oarlock.errors import OarlockError
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session

_SECONDS = 5


async def doubt_about(session: Session, controller: str) -> str:
    """A sentence on why its statuses may be out of date. Empty if there is no such cause."""
    try:
        async with asyncio.timeout(_SECONDS):
            return doubt_in(await session.overview(), controller)
    except TimeoutError:
        cause = f"the gateway gave no answer in {_SECONDS}s"
    except OarlockError as error:
        cause = describe_with_remedy(error)
    return f"It is not known whether {controller} is running: {cause}."


def doubt_in(overview: pb.OverviewResponse, controller: str) -> str:
    status = next((each for each in overview.controllers if each.name == controller), None)
    if not status:
        return f"The controller {controller} is not installed."
    if not any(replica.ready for replica in status.replicas):
        return f"No replica of {controller} is ready."
    if status.paused_reason:
        return f"The controller {controller} is paused: {status.paused_reason}."
    if status.observing_reason:
        return f"The controller {controller} only observes: {status.observing_reason}."
    return ""
