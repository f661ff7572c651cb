"""What the controllers say needs attention, each item with the command to run next."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

from oarlock.errors import InvalidInput, OarlockError
from oarlock.keys import Key
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import OverviewResponse
from oarlock_cli.client import hints
from oarlock_cli.client.health import is_down
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, DIM, WARN, Page
from oarlock_cli.output.report import as_json
from oarlock_cli.output.wording import count, object_title

_SHOWN_PER_CONTROLLER = 5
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


def to_json(reports: Iterable[Reported], options: ClientOptions) -> list[dict[str, Any]]:
    return [
        {"controller": reported.controller, **as_json(item), "next": _next(item, options)}
        for reported in reports
        for item in reported.items
    ]


def draw(page: Page, reports: Iterable[Reported], options: ClientOptions) -> None:
    for reported in reports:
        name, shown = reported.controller, reported.items[:_SHOWN_PER_CONTROLLER]
        for item in shown:
            page.blank().line((_title(item) or name, BAD), (_since(item), DIM))
            # It may quote a container's own words, which must not pass for the line below.
            page.wrap(["  "], item.problem, continuation=["    "])
            page.command("  Next", _next(item, options))
        if (more := reported.total - len(shown)) > 0:
            ways = "-o json lists up to 20" + ("" if options.namespace else ", and -n narrows them")
            page.blank().line((f"{name} reports {count(more, 'more thing')}", BAD), f": {ways}")
        if reported.error:
            page.blank().line((f"{name} could not be asked what needs attention:", WARN))
            page.line(reported.error, indent=2)


def draw_fields(
    draw_field: Callable[..., object], items: Iterable[pb.Attention], explained: Key, said: str
) -> None:
    """For `why`, which is itself the usual next command. `said` is what stands just above."""
    for item in items:
        subject = "" if item.object == str(explained) else f"{_title(item)}: "
        problem = "needed for that" if item.problem in said else item.problem
        draw_field("Attention", subject, (problem, BAD), (_since(item), DIM))


def _title(item: pb.Attention) -> str:
    try:
        return object_title(Key.parse(item.object)) if item.object else item.subject
    except InvalidInput:
        return item.object


def _since(item: pb.Attention) -> str:
    """A time and not an age, so that the page of a watch changes only when there is news."""
    if item.since_time.seconds <= 0:  # unset, or Go's zero time
        return ""
    clock, since = LocalTime.current(), item.since_time.ToDatetime(UTC)
    short, zone = clock.short(since), f" {clock.local(since):%Z}"
    return f", since {short.removesuffix(zone)}{zone}"


def _next(item: pb.Attention, options: ClientOptions) -> str:
    """A command with a control character would be shown escaped, and so not work."""
    usable = item.command and "".join(item.command).isprintable()
    return hints.any_command(options, item.command if usable else ("oarlock", "doctor"))
