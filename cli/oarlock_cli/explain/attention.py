"""Draws what the controllers say needs attention."""

from collections.abc import Callable, Iterable
from typing import Any

from oarlock.keys import Key
from oarlock.v1 import controller_pb2 as pb
from oarlock_cli.facts.overview.attention import Reported, next_command, since_of, title_of
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.page import BAD, DIM, WARN, Page
from oarlock_cli.output.report import as_json
from oarlock_cli.output.wording import count

_SHOWN_PER_CONTROLLER = 5


def to_json(reports: Iterable[Reported], options: ClientOptions) -> list[dict[str, Any]]:
    return [
        {"controller": reported.controller, **as_json(item), "next": next_command(item, options)}
        for reported in reports
        for item in reported.items
    ]


def draw(page: Page, reports: Iterable[Reported], options: ClientOptions) -> None:
    for reported in reports:
        name, shown = reported.controller, reported.items[:_SHOWN_PER_CONTROLLER]
        for item in shown:
            page.blank().line((title_of(item) or name, BAD), (_since(item), DIM))
            # It may quote a container's own words, which must not pass for the line below.
            page.wrap(["  "], item.problem, continuation=["    "])
            page.command("  Next", next_command(item, options))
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
        subject = "" if item.object == str(explained) else f"{title_of(item)}: "
        problem = "needed for that" if item.problem in said else item.problem
        draw_field("Attention", subject, (problem, BAD), (_since(item), DIM))


def _since(item: pb.Attention) -> str:
    """A time and not an age, so that the page of a watch changes only when there is news."""
    if not (since := since_of(item)):
        return ""
    clock = LocalTime.current()
    short, zone = clock.short(since), f" {clock.local(since):%Z}"
    return f", since {short.removesuffix(zone)}{zone}"
