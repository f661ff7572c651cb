"""Whether the gateway and the controllers are up and working."""

from oarlock_cli.client import hints
from oarlock_cli.client.health import is_broken, is_down
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.doctor.findings import Finding, Level
from oarlock_cli.doctor.installation import Installation
from oarlock_cli.errors import AccessDenied
from oarlock_cli.output.wording import count


async def check_gateway(install: Installation) -> list[Finding]:
    if error := install.gateway_error:
        level: Level = "warning" if isinstance(error, AccessDenied) else "error"
        return [Finding(level, "The gateway was not reached", describe_with_remedy(error))]
    overview = install.overview
    assert overview is not None
    remedy = "restore the gateway's RBAC rules, and check that it reaches the API server"
    findings = [Finding("error", f"It {problem}", remedy) for problem in overview.problems]
    if install.extras:
        remedy += "; the kinds of an extra controller belong in extraControllers.NAME.gatewayRules"
    findings += [
        Finding("error", f"It cannot watch {watch.kind}: {watch.problem}", remedy)
        for watch in overview.watches
        if is_broken(watch)
    ]
    if not overview.leading:
        findings.append(Finding("error", "No leader answers", "read the gateways' logs"))
    return findings or [Finding("ok", f"Version {overview.version} leads")]


async def check_controllers(install: Installation) -> list[Finding]:
    if not install.overview:
        return []
    if not install.controllers:
        remedy = "install a service, or label its Service with oarlock.dev/controller"
        return [Finding("warning", "The gateway knows no controller", remedy)]
    findings = []
    for name, status in install.controllers.items():
        if is_down(status):
            remedy = f"see `{hints.system_pods(install.options)}`, and read its log"
            findings.append(Finding("error", f"{name} is down: {status.problem}", remedy))
        elif status.paused_reason:
            resume = hints.oarlock(install.options, "resume", name)
            findings.append(Finding("warning", status.paused_reason, command=resume))
        elif status.failing:
            message = f"{name} fails on {count(status.failing, 'key')}"
            command = hints.oarlock(install.options, "status")
            findings.append(Finding("warning", message, f"`{command}` says why"))
    return findings or [Finding("ok", f"Up: {', '.join(install.controllers)}")]
