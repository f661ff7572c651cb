"""For `why`: draws which CPU boost applied to a pod and by how much, or why none did."""

from oarlock_cli.facts.objects.pod_boost import PodBoost, details, headline
from oarlock_cli.output.page import BAD, BOLD, WARN, Page


def draw(page: Page, boost: PodBoost) -> None:
    heading = ("CPU boost", BOLD)
    if boost.error:
        page.line(heading, ": ", (f"unknown, as {boost.error}", BAD))
        return
    page.line(heading, f": {headline(boost.answer)}")
    for detail in details(boost.answer):
        page.field(detail.label, (detail.text, WARN if detail.warns else ""))
