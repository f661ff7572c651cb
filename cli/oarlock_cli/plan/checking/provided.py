"""Tells the refusals that are due only to a dry run's not seeing the rest of the input."""

import re
from collections.abc import Iterable, Mapping

from oarlock.fields import dig
from oarlock.keys import NAMESPACE, SERVICE, Key, Kind, Object
from oarlock.kube import ApiError, Invalid, Resource

CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io")

Changes = Mapping[Key, tuple[Object | None, Object]]
"""The objects that the input creates or changes, before and after."""

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io"
_NEEDS = (
    (NAMESPACE, r'namespaces "(?P<name>[^"]+)" not found'),
    (Kind("ServiceAccount"), r'serviceaccount "(?P<name>[^"]+)" not found'),
    (Kind("PriorityClass", "scheduling.k8s.io"), r"no PriorityClass with name (?P<name>\S+) was"),
    (Kind("RuntimeClass", "node.k8s.io"), r'RuntimeClass "(?P<name>[^"]+)" not found'),
    (Kind("ResourceQuota"), r"(exceeded|failed) quota: (?P<name>[^,:]+)"),
    (Kind("Role", _RBAC), rf'role(binding)?s\.{_RBAC} "(?P<name>[^"]+)" not found'),
    (Kind("ClusterRole", _RBAC), rf'role(binding)?s\.{_RBAC} "(?P<name>[^"]+)" not found'),
    (Kind("ValidatingAdmissionPolicy", _ADMISSION), r"AdmissionPolicy '(?P<name>[^']+)' with"),
    (Kind("ValidatingAdmissionPolicyBinding", _ADMISSION), r"binding '(?P<name>[^']+)' denied"),
    (SERVICE, r'failed calling webhook .* service "(?P<name>[^"]+)" not found'),
)
"""A kind, and the words with which the API server blames an object of it."""


def resource_defined_by(crd: Object, kind: Kind) -> Resource | None:
    """What would serve this kind at its version, if it is this CRD."""
    spec, names = crd.get("spec"), dig(crd, "spec", "names")
    versions = dig(spec, "versions")
    if not (
        (dig(names, "kind"), dig(spec, "group")) == (kind.name, kind.group)
        and isinstance(versions, list)
        and any(dig(each, "name") == kind.version and dig(each, "served") for each in versions)
    ):
        return None
    return Resource(kind, str(dig(names, "plural")), dig(spec, "scope") != "Cluster")


def providers(key: Key, error: ApiError, changed: Changes) -> Iterable[Key]:
    """The objects that may lift this refusal."""
    for kind, words in _NEEDS:
        if found := re.search(words, error.message):
            yield from (
                other
                for other, (before, after) in changed.items()
                if (other.kind, other.name) == (kind, found["name"])
                and (other.namespace in ("", key.namespace) or kind == SERVICE)
                # A new label, such as a chart's version, lifts nothing.
                and (before is None or before.get("spec") != after.get("spec"))
            )
    namespace = Key("", NAMESPACE, key.namespace)
    if "violates PodSecurity" in error.message and namespace in changed:
        before, after = changed[namespace]
        level = ("metadata", "labels", "pod-security.kubernetes.io/enforce")
        if dig(before, *level) != dig(after, *level):
            yield namespace
    if isinstance(error, Invalid) and "admission webhook" not in error.message:
        yield from (
            other
            for other, (before, after) in changed.items()
            if other.kind == CRD
            and resource_defined_by(after, key.kind)
            and dig(before, "spec") != after["spec"]
        )
