"""What `oarlock doctor` looks at in the webhooks."""

import asyncio
from collections.abc import Iterator

from oarlock.errors import OarlockError
from oarlock.fields import dig
from oarlock.host.installation import cluster_name
from oarlock.keys import Key, Kind, Object
from oarlock.sandbox.manifests import Component
from oarlock_cli.client.session import explained
from oarlock_cli.doctor.checks.webhook_probes import Outcome, WebhookProbes
from oarlock_cli.doctor.installation import Finding, Install
from oarlock_cli.output.page import count


async def webhooks(install: Install) -> list[Finding]:
    findings: list[Finding] = []
    registered = 0
    callable_hooks: dict[str, list[Object]] = {}
    for name in install.expected:
        hooks: list[Object] = []
        faults: list[Finding] = []
        for kind, declared in Component(name).webhooks("", "").items():
            called = cluster_name(declared["metadata"]["name"], install.namespace)
            key = Key("", Kind.of(declared), called)
            if found := await install.kube.get(key):
                faults += _webhook_faults(install, name, found)
                hooks += found.get("webhooks") or ()
            elif install.overview and name not in install.observing:
                message = f"There is no {kind} {key.name}, so that part of {name} is off"
                findings.append(Finding("warning", message, f"install {name} from the chart again"))
        findings += faults
        registered += len(hooks)
        if hooks and not faults and not install.is_down(name):
            callable_hooks[name] = hooks
    calls = await asyncio.gather(*(_call(install, *each) for each in callable_hooks.items()))
    findings += [call for call in calls if call and call.level != "ok"]
    if findings:
        return findings
    summary = f"{count(registered, 'webhook')} registered"
    if reached := ", ".join(call.message for call in calls if call):
        summary += f", and the API server reaches {reached}"
    return [Finding("ok", summary)]


async def _call(install: Install, name: str, hooks: list[Object]) -> Finding | None:
    """Have the API server call a service. An `ok` has just the service's name for its message.

    None if no request would make the API server call it.
    """
    confined_to = list(install.overview.namespaces) if install.overview else []
    probes = WebhookProbes(install.kube, hooks, confined_to)
    attempts = [probes.evict_nothing(), probes.create_example()]
    label = install.settings.get(name, {}).get("label") if name == "hpa-marker" else None
    if label and name not in install.observing and not install.controllers[name].paused_reason:
        attempts.append(probes.change_replicas(label))
    results = await asyncio.gather(*attempts, return_exceptions=True)
    outcomes = [result for result in results if isinstance(result, Outcome)]
    if failure := next((outcome.failure for outcome in outcomes if outcome.failure), ""):
        remedy = (
            f"let the API server reach the pods of {name}: check firewalls and the chart's values "
            "webhooks.port, webhooks.hostNetwork and networkPolicy.webhookFrom"
        )
        return Finding("error", f"The API server gets no answer from {failure}", remedy)
    errors = [result for result in results if isinstance(result, BaseException)]
    for error in errors:
        if not isinstance(error, OarlockError):
            raise error
        if not outcomes:
            message = f"Whether the API server reaches {name} could not be checked"
            return Finding("warning", message, explained(error))
    return Finding("ok", name) if outcomes else None


def _webhook_faults(install: Install, name: str, configuration: Object) -> Iterator[Finding]:
    hooks = configuration.get("webhooks") or ()
    if bare := [hook["name"] for hook in hooks if not dig(hook, "clientConfig", "caBundle")]:
        yield Finding(
            "error",
            f"No CA certificate is set for {', '.join(bare)}",
            "read the log of the certificates' issuer, which fills in caBundle",
        )
    strict = [hook["name"] for hook in hooks if hook.get("failurePolicy") == "Fail"]
    if strict and install.is_down(name):
        yield Finding(
            "error",
            f"While {name} is down, the API server refuses what matches {', '.join(strict)}",
            f"start {name} or, if you have removed it, run `oarlock cleanup {name}`",
        )
