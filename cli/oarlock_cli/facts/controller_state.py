"""Whether a controller is at work, so that the statuses it writes can be trusted."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from oarlock.errors import OarlockError
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session

_SECONDS = 5


@dataclass(frozen=True)
class Doubt:
    """Why a controller's statuses may be out of date."""

    cause: Literal["absent", "down", "observing", "paused", "unknown"]
    sentence: str


async def doubt_about(session: Session, controller: str) -> Doubt | None:
    try:
        async with asyncio.timeout(_SECONDS):
            return doubt_in(await session.overview(), controller)
    except TimeoutError:
        why = f"the gateway gave no answer in {_SECONDS}s"
    except OarlockError as error:
        why = describe_with_remedy(error)
    return Doubt("unknown", f"It is not known whether {controller} is running: {why}.")


def doubt_in(overview: pb.OverviewResponse, controller: str) -> Doubt | None:
    status = next((each for each in overview.controllers if each.name == controller), None)
    if not status:
        return Doubt("absent", f"The controller {controller} is not installed.")
    if not any(replica.ready for replica in status.replicas):
        return Doubt("down", f"No replica of {controller} is ready.")
    if why := status.observing_reason:
        return Doubt("observing", f"The controller {controller} only observes: {why}.")
    if words := status.paused_reason:  # they name the controller already
        return Doubt("paused", f"{words[0].upper()}{words[1:]}.")
    return None
