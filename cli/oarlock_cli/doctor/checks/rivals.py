"""Whether a controller only observes, as it does while the project it replaces is installed."""

from dataclasses import dataclass

from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.keys import Key, Kind
from oarlock.kube import Kube
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation


@dataclass(frozen=True)
class _Upstream:
    """A project that a controller replaces. It shows by an object, or else by a served kind."""

    name: str
    kind: Kind
    object_name: str = ""

    async def is_installed(self, kube: Kube) -> bool:
        if self.object_name:
            return await kube.get(Key("", self.kind, self.object_name)) is not None
        return await kube.discovery.serves(self.kind)


_UPSTREAMS = {
    "revision": _Upstream(
        "Knative Serving", Kind("PodAutoscaler", "autoscaling.internal.knative.dev")
    ),
    "cpu-boost": _Upstream(
        "kube-startup-cpu-boost",
        WEBHOOK_KINDS["mutating"],
        "kube-startup-cpu-boost-mutating-webhook-configuration",
    ),
    "transition-rule": _Upstream(
        "Kuperator", WEBHOOK_KINDS["validating"], "kusionstack-controller-manager-validating"
    ),
}
"""By controller. The controllers know theirs too, but cannot be asked before an install."""


async def installed_rival(install: Installation, controller: str) -> str:
    """The name of the project that the controller replaces, if that is installed."""
    upstream = _UPSTREAMS[controller]
    return upstream.name if await upstream.is_installed(install.kube) else ""


async def check_rivals(install: Installation) -> list[Finding]:
    findings = {}
    for name in _UPSTREAMS:
        if name in install.services and (rival := await installed_rival(install, name)):
            findings[name] = Finding(
                "warning",
                f"{rival} is installed, and does the work of {name}",
                f"remove one; until then {name} only observes, unless ignore-upstream is set",
            )
    for name, reason in install.observing.items():
        if name not in findings:
            findings[name] = Finding(
                "warning", f"{name} only observes: {reason}", "to let it write, remove that cause"
            )
    if not findings:
        return [Finding("ok", "No controller that Oarlock replaces was found")]
    return [findings[name] for name in sorted(findings)]
