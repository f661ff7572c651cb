"""What the controllers say needs attention, each item with the command to run next."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime

from oarlock.errors import InvalidInput, OarlockError
from oarlock.keys import Key
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import OverviewResponse
from oarlock_cli.client import hints
from oarlock_cli.client.health import is_down
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.wording import object_title

_PATIENCE_SECONDS = 10.0
"""One replica that hangs must not keep the rest of the page from someone who is in a hurry."""


@dataclass
class Reported:
    """By one controller."""

    controller: str
    items: list[pb.Attention] = field(default_factory=list)
    total: int = 0
    """Counts those that the gateway did not list, too."""
    error: str = ""
    """Why its replicas could not be asked about themselves."""


def of_keys(overview: OverviewResponse) -> list[Reported]:
    return [
        Reported(status.name, list(status.attention), status.attention_count)
        for status in overview.controllers
    ]


async def gather(session: Session, overview: OverviewResponse) -> list[Reported]:
    """For each controller, its replicas' own items and then those of its keys."""
    reports = of_keys(overview)
    await asyncio.gather(
        *(
            _add_replicas_items(session, reported)
            for reported, status in zip(reports, overview.controllers, strict=True)
            if not is_down(status)
        )
    )
    if any(reported.error for reported in reports):
        session.forget_route()  # a watch must find the pods that took their place
    return reports


async def _add_replicas_items(session: Session, reported: Reported) -> None:
    request, namespace = pb.StatusRequest(brief=True), session.options.namespace
    answers = await session.ask_every_replica(
        reported.controller, request, pb.StatusResponse, seconds=_PATIENCE_SECONDS
    )
    distinct: dict[tuple[str, str, str], pb.Attention] = {}
    for answer in answers:
        if isinstance(answer, OarlockError):
            reported.error = describe_with_remedy(answer)
            continue
        for item in answer.attention:
            if not (namespace and item.object) or item.object.startswith(f"{namespace}/"):
                distinct.setdefault((item.object, item.subject, item.problem), item)
    reported.items[:0] = distinct.values()
    reported.total += len(distinct)


def key_in(text: str) -> Key | None:
    """None if it names no object: a controller may send anything."""
    try:
        return Key.parse(text)
    except InvalidInput:
        return None


def title_of(item: pb.Attention) -> str:
    key = key_in(item.object)
    return object_title(key) if key else item.object or item.subject


def since_of(item: pb.Attention) -> datetime | None:
    is_known = item.since_time.seconds > 0  # not unset, nor Go's zero time
    return item.since_time.ToDatetime(UTC) if is_known else None


def next_command(item: pb.Attention, options: ClientOptions) -> str:
    """A command with a control character would be shown escaped, and so not work."""
    usable = item.command and "".join(item.command).isprintable()
    return hints.any_command(options, item.command if usable else ("oarlock", "doctor"))
