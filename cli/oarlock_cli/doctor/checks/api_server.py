"""Whether the API server offers what Oarlock needs: its version, pod resizing and the CRDs."""

import re

from oarlock.keys import POD, Kind
from oarlock.sandbox.manifests import Component
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation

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
    findings, served = [], []
    for name in install.services:
        for crd_name, crd in Component(name).crds().items():
            spec = crd["spec"]
            kind = Kind(spec["names"]["kind"], spec["group"], spec["versions"][0]["name"])
            if await install.kube.discovery.serves(kind):
                served.append(kind.name)
            else:
                findings.append(
                    Finding(
                        "error" if install.overview else "warning",
                        f"{crd_name} is not served at {kind.version}, so {name} has no work",
                        f"install {name} from the chart with its CRD switched on",
                    )
                )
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
    return findings or [Finding("ok", f"Served: {names or 'none is needed'}")]
