"""Draws what was found in a routes file."""

import asyncio
from collections import Counter
from collections.abc import Collection

from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import count
from oarlock_cli.routes.checker import Answer, ask, read_file

_STYLES = {"error": BAD, "warning": WARN, "note": DIM}


def report(file: str, *, exporter: bool, strict: bool) -> Report:
    answer = asyncio.run(ask({"file": read_file(file), "exporter": exporter}))
    warned = any(finding["level"] == "warning" for finding in answer["findings"])
    return Report(answer, draw(answer), failed=not answer["loads"] or (strict and warned))


def draw(answer: Answer) -> Page:
    page = draw_findings(Page(), answer, _STYLES).blank()
    levels = Counter(finding["level"] for finding in answer["findings"])
    counts = ", ".join(count(levels[level], level) for level in _STYLES if levels[level])
    verdict = ("loads", GOOD) if answer["loads"] else ("does not load", BAD)
    mode = " with exporter-compatible" if answer["exporterCompatible"] else ""
    page.unwrapped(f"{answer['file']} ", verdict, mode, f": {counts}." if counts else ".")
    if answer["loadsAsExporter"] and not answer["loads"]:
        page.line("It loads with the setting exporter-compatible. To check that, add --exporter.")
    return page


def draw_findings(page: Page, answer: Answer, levels: Collection[str]) -> Page:
    """One line for each, in the form that editors and grep know."""
    for finding in answer["findings"]:
        if (level := finding["level"]) in levels:
            page.unwrapped(
                (f"{finding['file']}:{finding['line']}: ", BOLD),
                (f"{level}: ", _STYLES[level]),
                f"{finding['key']}: " if finding["key"] else "",
                finding["message"],
            )
    return page
