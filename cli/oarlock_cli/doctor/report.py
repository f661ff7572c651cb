"""`oarlock doctor`."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from oarlock.errors import OarlockError
from oarlock.v1.controller_pb2 import StatusRequest, StatusResponse
from oarlock_cli.client.session import Session, explained
from oarlock_cli.doctor import installation
from oarlock_cli.doctor.checks import webhooks
from oarlock_cli.doctor.installation import Finding, Install
from oarlock_cli.errors import Refused
from oarlock_cli.output.page import BAD, DIM, GOOD, WARN, Page, Report, count

Check = Callable[[Install], Awaitable[list[Finding]]]

_CHECKS: dict[str, Check] = {
    "version": installation.version,
    "resize": installation.resize,
    "gateway": installation.gateway,
    "controllers": installation.controllers,
    "crds": installation.crds,
    "permissions": installation.permissions,
    "webhooks": webhooks.webhooks,
    "rivals": installation.rivals,
}
_STYLES = {"ok": GOOD, "warning": WARN, "error": BAD}


async def report(session: Session) -> Report:
    """It works before an install too, and one check's failure never hides the others."""
    kube = await session.kube()
    install = Install(kube, session.options.system_namespace, await kube.version())
    try:
        install.overview = await session.overview()
    except OarlockError as error:
        level: installation.Level = "warning" if isinstance(error, Refused) else "error"
        install.unreached = Finding(level, "The gateway was not reached", explained(error))
    for name in install.controllers:
        with contextlib.suppress(OarlockError):  # one that is down is a finding of its own
            status = await session.ask_service(name, StatusRequest(), StatusResponse)
            install.settings[name] = status.settings
            if status.observing_reason:
                install.observing[name] = status.observing_reason
    results = await asyncio.gather(*(_run(check, install) for check in _CHECKS.values()))
    findings = [
        (name, each) for name, found in zip(_CHECKS, results, strict=True) for each in found
    ]

    page = Page()
    for name, finding in findings:
        lead = [(f"{finding.level:<9}", _STYLES[finding.level]), (f"{name:<13}", DIM)]
        page.hang(lead, finding.message)
        if finding.remedy:
            page.hang([f"{'':<22}", ("Remedy: ", DIM)], finding.remedy)
    levels = [finding.level for _, finding in findings]
    totals = (count(levels.count(level), level) for level in ("error", "warning"))
    page.blank().line(f"{' and '.join(totals)}.")
    data = {"findings": [{"check": name, **asdict(finding)} for name, finding in findings]}
    return Report(data, page, "error" in levels)


async def _run(check: Check, install: Install) -> list[Finding]:
    try:
        return await check(install)
    except OarlockError as error:
        return [Finding("warning", "This could not be checked", explained(error))]
