"""Whether the API server offers what Oarlock needs: its version, pod resizing and the CRDs."""

import re
from collections.abc import Mapping

from oarlock.keys import POD, Object
from oarlock.sandbox.manifests import Component, crd_kind
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation
from oarlock_cli.output.wording import kind_name

_TESTED_VERSION = (1, 34)
_OLDEST_VERSION = (1, 30)
"""Aggregated discovery and webhooks' match conditions are stable from here on."""


async def check_version(install: Installation) -> list[Finding]:
    text = install.kubernetes_version.get("gitVersion", "")
    version = tuple(map(int, re.findall(r"\d+", text)[:2]))
    if version < _OLDEST_VERSION:
        return [Finding("error", f"Kubernetes {text} is too old", "upgrade to 1.34")]
    if version != _TESTED_VERSION:
        message = f"Kubernetes {text}: Oarlock is tested on 1.34 only"
        return [Finding("warning", message, "try it with observe-only first")]
    return [Finding("ok", f"Kubernetes {text}")]


async def check_resize(install: Installation) -> list[Finding]:
    pods = await install.kube.discovery.resolve(POD)
    if "resize" in pods.subresources:
        return [Finding("ok", "Pods can be resized in place")]
    return [
        Finding(
            "error" if "cpu-boost" in install.controllers else "warning",
            "The API server does not offer pods/resize, so cpu-boost boosts nothing",
            "use Kubernetes 1.33 or later, with the feature gate InPlacePodVerticalScaling on",
        )
    ]


async def check_crds(install: Installation) -> list[Finding]:
    findings, served, left_out = [], [], []
    for name in install.services:
        component = Component(name)
        present, absent = await _split(install, component.crds())
        optional, optional_absent = await _split(install, component.optional_crds())
        served += [kind_name(crd_kind(crd)) for crd in (*present, *optional)]
        for crd in absent:
            loss = "has only its other kinds to work on" if optional else "has no work"
            findings.append(
                Finding(
                    "error" if install.overview and not optional else "warning",
                    f"{_name(crd)} is not served at {crd_kind(crd).version}, so {name} {loss}",
                    f"install {name} from the chart with its CRD switched on",
                )
            )
        if optional and optional_absent:
            names = " and ".join(map(_name, optional_absent))
            message = f"{name} has some of its optional CRDs, but lacks {names}"
            remedy = f"apply the rest from the chart's components/{name}, as they work together"
            findings.append(Finding("warning", message, remedy))
        left_out += [kind_name(crd_kind(crd)) for crd in optional_absent]
    for name in install.extras:
        if not (main_kind := install.main_kind(name)):
            continue
        if await install.kube.discovery.serves(main_kind):
            served.append(main_kind.name)
        else:
            message = f"{main_kind} is not served, so {name} has no work"
            remedy = "apply its CRD, which `oarlock crd MODULE:CLASS` prints for a typed kind"
            findings.append(Finding("error", message, remedy))
    names = ", ".join(dict.fromkeys(served))
    message = f"Served: {names or 'none is needed'}"
    if left_out:
        message += f". Optional, and not installed: {', '.join(left_out)}"
    return findings or [Finding("ok", message)]


async def _split(
    install: Installation, crds: Mapping[str, Object]
) -> tuple[list[Object], list[Object]]:
    """Those that are served, and those that are not."""
    served = [crd for crd in crds.values() if await install.kube.discovery.serves(crd_kind(crd))]
    return served, [crd for crd in crds.values() if crd not in served]


def _name(crd: Object) -> str:
    return str(crd["metadata"]["name"])
