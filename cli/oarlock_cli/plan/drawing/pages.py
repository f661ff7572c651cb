"""Puts an outline and a summary on a terminal, or in a pull request's comment."""

from collections.abc import Iterator, Sequence

from oarlock_cli.output.markdown import Code, Markdown
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, Page
from oarlock_cli.plan.drawing.rows import STYLES, Row
from oarlock_cli.plan.outline.notes import Section, Summary

_SIGNS = {"+": GOOD, "-": BAD, " ": ""}
_MOST_UNFOLDED_LINES = 40


def page(outline: Sequence[Row], summary: Summary) -> Page:
    """What matters most comes last, where a terminal leaves it in view."""
    page = Page()
    for row in outline:
        _draw(page, row)
    for heading, tone, notes in reversed(summary.sections):
        page.blank().line((heading, f"{BOLD} {STYLES[tone]}"))
        for subject, text in notes:
            page.wrap(["  "], (f"{subject}:", BOLD), f" {text}", continuation=["    "])
    page.blank()
    for subject, text in summary.totals:
        page.wrap([(f"{subject + ':':<13}", DIM)], text)
    return page.line((summary.verdict, f"{BOLD} {STYLES[summary.tone]}"))


def comment(outline: Sequence[Row], summary: Summary) -> Markdown:
    """What matters most comes first, since a long comment is cut at its end."""
    markdown = Markdown().heading("Oarlock plan").paragraph(summary.verdict)
    markdown.bullets([f"{subject}:", text] for subject, text in summary.totals)
    for section in summary.sections:
        _add_section(markdown, section)
    if lines := list(_diff_lines(outline)):
        long = len(lines) > _MOST_UNFOLDED_LINES
        markdown.heading("Changes", level=4)
        markdown.block(lines, "diff", folded=f"Show {len(lines)} lines" if long else "")
    return markdown


def _draw(page: Page, row: Row) -> None:
    if not row.parts:
        page.blank()
    elif row.sign:
        line, style = _plain(row), _SIGNS[row.sign]
        text = line.lstrip()
        lead = [(row.lead, DIM), (f"{row.sign} {line.removesuffix(text)}", style)]
        page.wrap(lead, (text, style), continuation=[*lead, "    "])
    else:
        page.wrap([(row.lead, DIM)], *row.parts, continuation=[(row.further, DIM)])


def _add_section(markdown: Markdown, section: Section) -> None:
    markdown.heading(section.heading, level=4)
    markdown.bullets([Code(f"{subject}:"), text] for subject, text in section.notes)


def _diff_lines(outline: Sequence[Row]) -> Iterator[str]:
    """A sign gives a line its colour only in the first column."""
    last = max((number for number, row in enumerate(outline) if row.parts), default=-1)
    for number, row in enumerate(outline[: last + 1]):
        if row.parts:
            yield f"{row.sign or ' '} {row.lead}{'  ' if row.sign else ''}{_plain(row)}"
        elif number and outline[number - 1].parts:
            yield ""


def _plain(row: Row) -> str:
    return "".join(part if isinstance(part, str) else part[0] for part in row.parts)
