"""Runs every check, and draws the findings."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from oarlock.errors import OarlockError
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.doctor.checks import (
    admission,
    api_server,
    permissions,
    policies,
    processes,
    rivals,
    webhooks,
)
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation, read_installation
from oarlock_cli.output.page import BAD, COMMAND, DIM, GOOD, WARN, Page
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import count

Check = Callable[[Installation], Awaitable[list[Finding]]]

_CHECKS: dict[str, Check] = {
    "version": api_server.check_version,
    "resize": api_server.check_resize,
    "gateway": processes.check_gateway,
    "controllers": processes.check_controllers,
    "crds": api_server.check_crds,
    "admission": admission.check_admission,
    "permissions": permissions.check_permissions,
    "webhooks": webhooks.check_webhooks,
    "rivals": rivals.check_rivals,
    "policies": policies.check_policies,
}
"""By the name that users see, in the order in which they are shown."""
_REMEDY_LEAD = f"{'':<22}Remedy: "
_STYLES = {"ok": GOOD, "warning": WARN, "error": BAD}


async def report(session: Session) -> Report:
    install = await read_installation(session)
    results = await asyncio.gather(*(_run(check, install) for check in _CHECKS.values()))
    findings = [
        (name, finding) for name, found in zip(_CHECKS, results, strict=True) for finding in found
    ]
    data = {"findings": [{"check": name, **finding.as_json()} for name, finding in findings]}
    failed = any(finding.level == "error" for _, finding in findings)
    return Report(data, _draw(findings), failed)


async def _run(check: Check, install: Installation) -> list[Finding]:
    """One check's failure must not hide the others."""
    try:
        return await check(install)
    except OarlockError as error:
        return [Finding("warning", "This could not be checked", describe_with_remedy(error))]


def _draw(findings: Sequence[tuple[str, Finding]]) -> Page:
    page = Page()
    for name, finding in findings:
        lead = [(f"{finding.level:<9}", _STYLES[finding.level]), (f"{name:<13}", DIM)]
        page.wrap(lead, finding.message)
        _draw_remedy(page, finding)
    levels = [finding.level for _, finding in findings]
    errors, warnings = levels.count("error"), levels.count("warning")
    return page.blank().line(f"{count(errors, 'error')} and {count(warnings, 'warning')}.")


def _draw_remedy(page: Page, finding: Finding) -> None:
    if finding.remedy or finding.command:
        page.wrap([(_REMEDY_LEAD, DIM)], finding.remedy or "run")
    if finding.command:
        # On one line: if it were wrapped, pasting it would run it without its last flags.
        fits = len(_REMEDY_LEAD) + len(finding.command) <= page.width
        page.unwrapped(" " * (len(_REMEDY_LEAD) if fits else 2), (finding.command, COMMAND))
