"""A drain's outline as text for a terminal, and as Markdown."""

from oarlock_cli.output.markdown import Code, Markdown
from oarlock_cli.output.page import BAD, BOLD, DIM, GOOD, WARN, Page
from oarlock_cli.plan.drain.outline import NEEDS_FLAGS, Group, Outline

_STYLES = {"ok": GOOD, "warn": WARN, "bad": BAD, "plain": BOLD, "quiet": DIM}


def as_page(outline: Outline) -> Page:
    page = Page().line((outline.headline, _STYLES[outline.tone]))
    if outline.summary:
        page.line(outline.summary)
    for section in outline.sections:
        page.blank().line((section.title, _STYLES[section.tone]))
        for sentence in section.sentences:
            page.wrap(["  "], sentence, continuation=["    "])
        for group in section.groups:
            *first, last = group.pods
            page.line(*(f"{name}, " for name in first), f"{last} {group.more}", indent=2)
            for words, refusal in group.remarks:
                page.wrap(["    "], f"{words} ", (refusal, DIM), continuation=["      "])
    if outline.command:
        page.blank().command(NEEDS_FLAGS, outline.command)
    return page


def as_markdown(outline: Outline) -> Markdown:
    markdown = Markdown().heading(outline.headline)
    if outline.summary:
        markdown.paragraph(outline.summary)
    if outline.command:
        markdown.paragraph(f"{NEEDS_FLAGS}:", Code(outline.command))
    for section in outline.sections:
        markdown.heading(section.title, level=4)
        markdown.bullets([sentence] for sentence in section.sentences)
        markdown.bullets(map(_bullet, section.groups))
    return markdown


def _bullet(group: Group) -> list[str]:
    parts = [*map(Code, group.pods), group.more]
    for words, refusal in group.remarks:
        parts += [words, Code(refusal)] if refusal else [f"({words})"]
    return parts
