"""Doing a command's work, and printing its report."""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncGenerator

from rich.console import Console
from rich.live import Live

from oarlock.errors import describe
from oarlock_cli.client.session import Session
from oarlock_cli.errors import NoAnswer, Refused
from oarlock_cli.options import ClientOptions, Format, Work
from oarlock_cli.output.page import BAD, Page, Report

_REFRESH_SECONDS = 1.0


def once(options: ClientOptions, work: Work) -> None:
    async def run() -> Report:
        async with Session(options) as session:
            return await work(session)

    report = asyncio.run(run())
    if options.output is Format.JSON:
        print(json.dumps(report.data, indent=2))
    else:
        _console().print(report.page.text(), soft_wrap=True)
    sys.exit(int(report.failed))


def repeatedly(options: ClientOptions, work: Work) -> None:
    """On a terminal, redraw one screen. Elsewhere, print each page that differs from the last."""
    asyncio.run(_watch(options, work))


async def _watch(options: ClientOptions, work: Work) -> None:
    console, shown = _console(), None
    async with contextlib.aclosing(_reports(options, work)) as reports:
        if options.output is Format.TEXT and console.is_terminal:
            with Live(console=console, auto_refresh=False) as live:
                async for report in reports:
                    live.update(report.page.text(), refresh=True)
        async for report in reports:
            if (text := report.page.text()) == shown:
                continue
            if options.output is Format.JSON:
                print(json.dumps(report.data), flush=True)
            else:
                console.print(text, end="\n\n", soft_wrap=True)
            shown = text


async def _reports(options: ClientOptions, work: Work) -> AsyncGenerator[Report, None]:
    """Once there has been an answer, an outage is a report too: a watch outlives a failover."""
    answered, context = False, None
    while True:
        try:
            async with Session(options, context) as session:
                while True:
                    yield await work(session)
                    answered, context = True, session.context
                    await asyncio.sleep(_REFRESH_SECONDS)
        except (NoAnswer, Refused) as error:
            if not answered:
                raise
            yield Report({"error": describe(error)}, Page().line((describe(error), BAD)), True)
            await asyncio.sleep(_REFRESH_SECONDS)


def _console() -> Console:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    return Console(highlight=False)
