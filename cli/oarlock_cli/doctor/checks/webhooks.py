"""Whether each service's webhooks are registered, and the API server can call them."""

import asyncio
from collections.abc import Iterator

from oarlock.errors import OarlockError
from oarlock.fields import dig
from oarlock.host.installation import WEBHOOK_KINDS, cluster_name
from oarlock.keys import Key, Object
from oarlock.sandbox.manifests import Component
from oarlock_cli.client import hints
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.doctor.checks.webhook_probes import ProbeResult, WebhookProbes
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation
from oarlock_cli.output.wording import count

_REACHED = Finding("ok", "The API server reaches it")


async def check_webhooks(install: Installation) -> list[Finding]:
    findings: list[Finding] = []
    registered = 0
    to_probe: dict[str, list[Object]] = {}
    for name in (*install.services, *install.extras):
        configurations, absences = await _read_configurations(install, name)
        faults = [fault for each in configurations for fault in _faults(install, name, each)]
        hooks = [hook for each in configurations for hook in each.get("webhooks") or ()]
        findings += absences + faults
        registered += len(hooks)
        if hooks and not faults and not install.is_down(name):
            to_probe[name] = hooks

    probed = await asyncio.gather(*(_probe(install, name, to_probe[name]) for name in to_probe))
    reached = []
    for name, finding in zip(to_probe, probed, strict=True):
        if finding is _REACHED:
            reached.append(name)
        elif finding:
            findings.append(finding)
    if findings:
        return findings
    summary = f"{count(registered, 'webhook')} registered"
    if reached:
        summary += f", and the API server reaches {', '.join(reached)}"
    return [Finding("ok", summary)]


async def _read_configurations(
    install: Installation, name: str
) -> tuple[list[Object], list[Finding]]:
    """A service's webhook configurations, and a finding for each that it should have but lacks."""
    configurations, absences = [], []
    object_name = cluster_name(f"oarlock-{name}", install.system_namespace)
    is_extra = name in install.extras
    declared = {} if is_extra else Component(name).webhooks("", "")
    for kind in WEBHOOK_KINDS.values():
        if not (is_extra or kind.name in declared):
            continue
        if found := await install.kube.get(Key("", kind, object_name)):
            configurations.append(found)
        elif not is_extra and install.overview and name not in install.observing:
            message = f"There is no {kind.name} {object_name}, so that part of {name} is off"
            absences.append(Finding("warning", message, f"install {name} from the chart again"))
    return configurations, absences


def _faults(install: Installation, name: str, configuration: Object) -> Iterator[Finding]:
    hooks = configuration.get("webhooks") or ()
    without_ca = [hook["name"] for hook in hooks if not dig(hook, "clientConfig", "caBundle")]
    if without_ca:
        yield Finding(
            "error",
            f"No CA certificate is set for {', '.join(without_ca)}",
            "read the log of the certificates' issuer, which fills in caBundle",
        )
    fail_closed = [hook["name"] for hook in hooks if hook.get("failurePolicy") == "Fail"]
    if fail_closed and install.is_down(name):
        yield Finding(
            "error",
            f"While {name} is down, the API server refuses what matches {', '.join(fail_closed)}",
            f"start {name} or, if you have removed it, run",
            _cleanup_command(install, name),
        )


def _cleanup_command(install: Installation, name: str) -> str:
    """Confined as the install is, since the objects in other namespaces may be another's."""
    confined_to = install.overview.namespaces if install.overview else ()
    flags = ["--namespaces", ",".join(confined_to)] if confined_to else []
    return hints.oarlock(install.options, "cleanup", name, *flags)


async def _probe(install: Installation, name: str, hooks: list[Object]) -> Finding | None:
    """Have the API server call a service. None if no request would make it do so."""
    confined_to = list(install.overview.namespaces) if install.overview else []
    probes = WebhookProbes(install.kube, hooks, confined_to)
    if name in install.extras:
        attempts = [probes.repeat_existing()]
    else:
        attempts = [probes.evict_absent_pod(), probes.create_example()]
    if label := _replica_guard_label(install, name):
        attempts.append(probes.change_replicas(label))
    outcomes = await asyncio.gather(*attempts, return_exceptions=True)
    results = [each for each in outcomes if isinstance(each, ProbeResult)]
    errors = [each for each in outcomes if isinstance(each, BaseException)]
    for result in results:
        if result.failure:
            return Finding(
                "error",
                f"The API server gets no answer from {result.failure}",
                f"let the API server reach the pods of {name}: check firewalls and the chart's "
                "values webhooks.port, webhooks.hostNetwork and networkPolicy.webhookFrom",
            )
    for error in errors:
        if not isinstance(error, OarlockError):
            raise error
        if not results:
            message = f"Whether the API server reaches {name} could not be checked"
            return Finding("warning", message, describe_with_remedy(error))
    return _REACHED if results else None


def _replica_guard_label(install: Installation, name: str) -> str | None:
    """The label of the workloads that hpa-marker guards, if this is it and its guard is on."""
    if name != "hpa-marker" or name not in install.settings:
        return None
    if name in install.observing or install.controllers[name].paused_reason:
        return None
    return install.settings[name].get("label")
