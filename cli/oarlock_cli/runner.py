"""Does a command's work in a session, and prints the report as text, JSON or Markdown."""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable

from rich.console import Console
from rich.live import Live

from oarlock.errors import describe
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, NoAnswer
from oarlock_cli.options import ClientOptions, Format, PlanFormat
from oarlock_cli.output.page import BAD, Page
from oarlock_cli.output.report import Report

Work = Callable[[Session], Awaitable[Report]]

_REFRESH_SECONDS = 1.0


def run_once(options: ClientOptions, work: Work, output: PlanFormat | None = None) -> None:
    """Exits with 1 if the report has found a fault, and else with 0. `output` overrides `-o`."""

    async def run() -> Report:
        async with Session(options) as session:
            return await work(session)

    report = asyncio.run(run())
    print_report(report, output or options.output)
    if report.error:
        raise report.error
    sys.exit(1 if report.failed else 0)


def print_report(report: Report, output: Format | PlanFormat) -> None:
    if output in (Format.JSON, PlanFormat.JSON):
        print(json.dumps(report.data, indent=2))
    elif output is PlanFormat.MARKDOWN and report.markdown:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        print(report.markdown.text())
    else:
        _console().print(report.page.text(), soft_wrap=True)


def run_repeatedly(options: ClientOptions, work: Work) -> None:
    """On a terminal, redraw one screen. Elsewhere, print each page that differs from the last."""

    async def run() -> None:
        console = _console()
        async with contextlib.aclosing(_reports(options, work)) as reports:
            if options.output is Format.TEXT and console.is_terminal:
                await _redraw(console, reports)
            else:
                await _print_changes(console, reports, options.output)

    asyncio.run(run())


async def _redraw(console: Console, reports: AsyncIterator[Report]) -> None:
    with Live(console=console, auto_refresh=False) as live:
        async for report in reports:
            live.update(report.page.text(), refresh=True)


async def _print_changes(console: Console, reports: AsyncIterator[Report], output: Format) -> None:
    shown = None
    async for report in reports:
        text = report.page.text()
        if text == shown:
            continue
        if output is Format.JSON:
            print(json.dumps(report.data), flush=True)
        else:
            console.print(text, end="\n\n", soft_wrap=True)
        shown = text


async def _reports(options: ClientOptions, work: Work) -> AsyncGenerator[Report, None]:
    """Once there has been an answer, an outage is a report too: a watch outlives a failover."""
    answered, context = False, None
    while True:
        session_answered = False
        try:
            async with Session(options, context) as session:
                while True:
                    yield await work(session)
                    answered = session_answered = True
                    context = session.context
                    await asyncio.sleep(_REFRESH_SECONDS)
        except (NoAnswer, AccessDenied) as error:
            if not answered:
                raise
            if session_answered and isinstance(error, AccessDenied):
                continue  # its token may have expired, and a new session gets a new one
            message = describe(error)
            yield Report({"error": message}, Page().line((message, BAD)), failed=True)
            await asyncio.sleep(_REFRESH_SECONDS)


def _console() -> Console:
    # The output's encoding may lack a character that an object holds.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    return Console(highlight=False)
