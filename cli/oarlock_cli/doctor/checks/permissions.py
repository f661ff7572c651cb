"""Whether each ServiceAccount has the rights that the chart grants it."""

import asyncio
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oarlock.keys import Object
from oarlock.sandbox.manifests import Component
from oarlock.sandbox.options import GATEWAY
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation

_REVIEWS_AT_ONCE = 16
_RIGHTS_SHOWN = 6
_READ_VERBS = ("get", "list", "watch")


@dataclass(frozen=True, order=True)
class _Right:
    account: str
    group: str
    resource: str
    verb: str
    name: str
    namespace: str

    def access_review(self, system_namespace: str) -> Object:
        resource, _, subresource = self.resource.partition("/")
        return {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "metadata": {},
            "spec": {
                "user": f"system:serviceaccount:{system_namespace}:{self.account}",
                "groups": ["system:authenticated", "system:serviceaccounts"],
                "resourceAttributes": {
                    "group": self.group,
                    "resource": resource,
                    "subresource": subresource,
                    "verb": self.verb,
                    "name": self.name,
                    "namespace": self.namespace,
                },
            },
        }


async def check_permissions(install: Installation) -> list[Finding]:
    if not install.overview:
        return []
    # Of the namespaces that an install is confined to, the first stands for all.
    watched_namespace = next(iter(install.overview.namespaces), "")
    read_only = {Component(name).account for name in install.observing}
    needed = {
        right
        for component in (GATEWAY, *install.services)
        for right in _granted_by_chart(component, install.system_namespace, watched_namespace)
        if right.verb in _READ_VERBS or right.account not in read_only
    }
    denied = await _denied(install, sorted(needed))
    findings = []
    for account, rights in itertools.groupby(denied, lambda right: right.account):
        names = list(dict.fromkeys(f"{right.verb} {right.resource}" for right in rights))
        if len(names) > _RIGHTS_SHOWN:
            names[_RIGHTS_SHOWN:] = [f"and {len(names) - _RIGHTS_SHOWN} more"]
        remedy = "apply the chart's roles again, unless you narrowed them on purpose"
        findings.append(Finding("warning", f"{account} may not {', '.join(names)}", remedy))
    for name in install.extras:
        findings += await _check_extra(install, name, watched_namespace)
    return findings or [Finding("ok", "Each ServiceAccount has the rights that it needs")]


async def _check_extra(install: Installation, name: str, namespace: str) -> list[Finding]:
    """Of an extra controller's needs, only one is known: to read the kind that it reconciles."""
    kind = install.main_kind(name)
    if not (kind and await install.kube.discovery.serves(kind)):
        return []
    resource = await install.kube.discovery.resolve(kind)
    account = Component(name).account
    read = _Right(account, kind.group, resource.plural, "get", "", namespace)
    # The chart always grants this. Without it, the controller runs under some other account.
    trigger = _Right(account, "oarlock.dev", "controllers", "trigger", name, namespace)
    if await _denied(install, [read, trigger]) != [read]:
        return []
    remedy = f"add that to the chart's value extraControllers.{name}.rules"
    return [Finding("warning", f"{account} may not get {resource.plural}", remedy)]


def _granted_by_chart(
    component: str, system_namespace: str, watched_namespace: str
) -> Iterator[_Right]:
    objects = list(Component(component).access(system_namespace))
    roles = {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects if "rules" in obj}
    for binding in (obj for obj in objects if "roleRef" in obj):
        account = binding["subjects"][0]["name"]
        role = roles[binding["roleRef"]["kind"], binding["roleRef"]["name"]]
        namespace = system_namespace if role["kind"] == "Role" else watched_namespace
        for rule in role["rules"]:
            names = rule.get("resourceNames") or [""]
            for group, resource, verb, name in itertools.product(
                rule["apiGroups"], rule["resources"], rule["verbs"], names
            ):
                yield _Right(account, group, resource, verb, name, namespace)


async def _denied(install: Installation, rights: Sequence[_Right]) -> list[_Right]:
    """Asks the API server about each."""
    slots = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def is_allowed(right: _Right) -> bool:
        async with slots:
            review = await install.kube.create(right.access_review(install.system_namespace))
        return bool(review["status"].get("allowed"))

    await is_allowed(rights[0])  # a user who may not ask is refused once, not hundreds of times
    answers = await asyncio.gather(*map(is_allowed, rights))
    return [right for right, allowed in zip(rights, answers, strict=True) if not allowed]
