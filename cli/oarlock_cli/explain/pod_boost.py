"""For `why`: draws which CPU boost applied to a pod or a workload, or why none did."""

from oarlock_cli.facts.objects.pod_boost import Detail, PodBoost, details, headline
from oarlock_cli.facts.objects.workload_boost import WorkloadBoost
from oarlock_cli.output.page import BAD, BOLD, WARN, Page


def draw(page: Page, boost: PodBoost) -> None:
    heading = ("CPU boost", BOLD)
    if boost.error:
        page.line(heading, ": ", (f"unknown, as {boost.error}", BAD))
        return
    page.line(heading, f": {headline(boost.answer)}")
    _draw_details(page, details(boost.answer))


def draw_of_workload(page: Page, boost: WorkloadBoost) -> None:
    page.line(("CPU boost", BOLD), f": {boost.title} selects its pods")
    _draw_details(page, boost.details)


def _draw_details(page: Page, some: list[Detail]) -> None:
    for detail in some:
        page.field(detail.label, (detail.text, WARN if detail.warns else ""))
