"""What `oarlock doctor` looks at."""

import asyncio
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.keys import POD, Key, Kind, Object
from oarlock.kube import Kube
from oarlock.sandbox.manifests import Component
from oarlock.sandbox.options import GATEWAY, SERVICES
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.explain.status import BROKEN_WATCHES, is_down
from oarlock_cli.output.page import count

Level = Literal["ok", "warning", "error"]

_TESTED = (1, 34)
_OLDEST = (1, 30)
"""Aggregated discovery and webhooks' match conditions are stable from here on."""
_REVIEWS_AT_ONCE = 16
_RIGHTS_SHOWN = 6
_READS = ("get", "list", "watch")

_RIVALS = {
    "revision": ("Knative Serving", Kind("PodAutoscaler", "autoscaling.internal.knative.dev"), ""),
    "cpu-boost": (
        "kube-startup-cpu-boost",
        WEBHOOK_KINDS["mutating"],
        "kube-startup-cpu-boost-mutating-webhook-configuration",
    ),
    "transition-rule": (
        "Kuperator",
        WEBHOOK_KINDS["validating"],
        "kusionstack-controller-manager-validating",
    ),
}
"""By controller: its upstream, and the kind or the object that shows it before an install."""


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    remedy: str = ""


@dataclass
class Install:
    kube: Kube
    namespace: str
    version: Object
    overview: pb.OverviewResponse | None = None
    unreached: Finding | None = None
    observing: dict[str, str] = field(default_factory=dict)
    """By controller, why it only observes. Such an install has no webhooks, and may not write."""
    settings: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """Of each controller that answered."""

    @property
    def controllers(self) -> dict[str, pb.ControllerStatus]:
        return {each.name: each for each in self.overview.controllers} if self.overview else {}

    @property
    def expected(self) -> list[str]:
        """Oarlock's own controllers that are installed or, with no gateway to ask, could be."""
        return [name for name in SERVICES if not self.overview or name in self.controllers]

    def is_down(self, name: str) -> bool:
        return name in self.controllers and is_down(self.controllers[name])


async def version(install: Install) -> list[Finding]:
    text = install.version.get("gitVersion", "")
    found = tuple(map(int, re.findall(r"\d+", text)[:2]))
    if found < _OLDEST:
        return [Finding("error", f"Kubernetes {text} is too old", "upgrade to 1.34")]
    if found != _TESTED:
        message = f"Kubernetes {text}: Oarlock is tested on 1.34 only"
        return [Finding("warning", message, "try it with observe-only first")]
    return [Finding("ok", f"Kubernetes {text}")]


async def resize(install: Install) -> list[Finding]:
    if "resize" in (await install.kube.discovery.resolve(POD)).subresources:
        return [Finding("ok", "Pods can be resized in place")]
    return [
        Finding(
            "error" if "cpu-boost" in install.controllers else "warning",
            "The API server does not offer pods/resize, so cpu-boost boosts nothing",
            "use Kubernetes 1.33 or later, with the feature gate InPlacePodVerticalScaling on",
        )
    ]


async def gateway(install: Install) -> list[Finding]:
    if not (overview := install.overview):
        return [install.unreached] if install.unreached else []
    remedy = "restore the gateway's RBAC rules, and check that it reaches the API server"
    findings = [Finding("error", f"It {problem}", remedy) for problem in overview.problems]
    findings += [
        Finding("error", f"It cannot watch {watch.kind}: {watch.problem}", remedy)
        for watch in overview.watches
        if watch.state in BROKEN_WATCHES
    ]
    if not overview.leading:
        findings.append(Finding("error", "No leader answers", "read the gateways' logs"))
    return findings or [Finding("ok", f"Version {overview.version} leads")]


async def controllers(install: Install) -> list[Finding]:
    findings = []
    for name, status in install.controllers.items():
        if install.is_down(name):
            remedy = f"see `kubectl get pods -n {install.namespace}`, and read its log"
            findings.append(Finding("error", f"{name} is down: {status.problem}", remedy))
        elif status.paused_reason:
            findings.append(Finding("warning", status.paused_reason, f"oarlock resume {name}"))
        elif status.failing:
            message = f"{name} fails on {count(status.failing, 'key')}"
            findings.append(Finding("warning", message, "`oarlock status` says why"))
    if install.overview and not install.controllers:
        remedy = "install a service, or label its Service with oarlock.dev/controller"
        findings.append(Finding("warning", "The gateway knows no controller", remedy))
    if findings or not install.overview:
        return findings
    return [Finding("ok", f"Up: {', '.join(install.controllers)}")]


async def crds(install: Install) -> list[Finding]:
    findings, served = [], []
    for name in install.expected:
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
    return findings or [Finding("ok", f"Served: {', '.join(served) or 'none is needed'}")]


async def permissions(install: Install) -> list[Finding]:
    """Asks the API server about each rule that the chart grants."""
    if not install.overview:
        return []
    home, scope = install.namespace, next(iter(install.overview.namespaces), "")
    rights = {
        right for name in (GATEWAY, *install.expected) for right in _rights(name, home, scope)
    }
    readers = {Component(name).account for name in install.observing}
    rights -= {right for right in rights if right.account in readers and right.verb not in _READS}
    turn = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def allowed(right: _Right) -> bool:
        async with turn:
            review = await install.kube.create(right.review(home))
        return bool(review["status"].get("allowed"))

    asked = sorted(rights)
    await allowed(asked[0])  # a user who may not ask is told once, not hundreds of times
    answers = await asyncio.gather(*map(allowed, asked))
    lacking = [right for right, yes in zip(asked, answers, strict=True) if not yes]
    findings = []
    for account, group in itertools.groupby(lacking, lambda right: right.account):
        names = list(dict.fromkeys(f"{right.verb} {right.resource}" for right in group))
        if len(names) > _RIGHTS_SHOWN:
            names[_RIGHTS_SHOWN:] = [f"and {len(names) - _RIGHTS_SHOWN} more"]
        remedy = "apply the chart's roles again, unless you narrowed them on purpose"
        findings.append(Finding("warning", f"{account} may not {', '.join(names)}", remedy))
    return findings or [Finding("ok", "Each ServiceAccount has the rights that it needs")]


@dataclass(frozen=True, order=True)
class _Right:
    account: str
    group: str
    resource: str
    verb: str
    name: str
    namespace: str

    def review(self, home: str) -> Object:
        resource, _, subresource = self.resource.partition("/")
        attributes = {"group": self.group, "resource": resource, "subresource": subresource}
        attributes |= {"verb": self.verb, "name": self.name, "namespace": self.namespace}
        spec = {
            "user": f"system:serviceaccount:{home}:{self.account}",
            "groups": ["system:authenticated", "system:serviceaccounts"],
            "resourceAttributes": attributes,
        }
        head = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
        return {**head, "metadata": {}, "spec": spec}


def _rights(component: str, home: str, scope: str) -> Iterator[_Right]:
    objects = list(Component(component).access(home))
    roles = {(o["kind"], o["metadata"]["name"]): o for o in objects if "rules" in o}
    for binding in (obj for obj in objects if "roleRef" in obj):
        role = roles[binding["roleRef"]["kind"], binding["roleRef"]["name"]]
        namespace = home if role["kind"] == "Role" else scope
        for rule in role["rules"]:
            names = rule.get("resourceNames") or [""]
            for asked in itertools.product(
                rule["apiGroups"], rule["resources"], rule["verbs"], names
            ):
                group, resource, verb, name = asked
                yield _Right(binding["subjects"][0]["name"], group, resource, verb, name, namespace)


async def rivals(install: Install) -> list[Finding]:
    findings = {}
    for name in _RIVALS.keys() & install.expected:
        upstream, kind, sign = _RIVALS[name]
        kube = install.kube
        if await (kube.get(Key("", kind, sign)) if sign else kube.discovery.serves(kind)):
            findings[name] = Finding(
                "warning",
                f"{upstream} is installed, and does the work of {name}",
                f"remove one; until then {name} only observes, unless ignore-upstream is set",
            )
    for name, reason in install.observing.items():
        if name not in findings:
            findings[name] = Finding(
                "warning",
                f"{name} only observes: {reason}",
                "to let it write, remove that cause",
            )
    return [findings[name] for name in sorted(findings)] or [
        Finding("ok", "No controller that Oarlock replaces was found")
    ]
