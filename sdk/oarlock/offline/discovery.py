"""The documents in which the API server in memory says what it serves."""

from collections import defaultdict
from collections.abc import Iterable

from oarlock.keys import Object
from oarlock.kube import Resource
from oarlock.offline.refusals import NotImitated, refusal

_VERBS = ["create", "delete", "get", "list", "patch", "update", "watch"]


def document(resources: Iterable[Resource], path: str) -> Object:
    """An index holds both the plain form and the aggregated one, so either reader finds its own."""
    groups: dict[str, dict[str, list[Resource]]] = defaultdict(lambda: defaultdict(list))
    for resource in resources:
        groups[resource.kind.group][resource.kind.version].append(resource)
    core = groups.pop("")
    match path.split("/")[1:]:
        case ["api"]:
            return {"items": [_group("", core)]}
        case ["apis"]:
            listed = [_group(name, versions) for name, versions in groups.items()]
            return {"groups": listed, "items": listed}
        case ["apis", name] if name in groups:
            return _group(name, groups[name])
        case ["api", version] if version in core:
            return _resources(core[version])
        case ["apis", name, version] if version in groups.get(name, ()):
            return _resources(groups[name][version])
        case ["api" | "apis", *_]:
            raise refusal(404, "", "404 page not found")
    raise NotImitated(path)


def _group(name: str, versions: dict[str, list[Resource]]) -> Object:
    listed = [
        {"version": version, "groupVersion": f"{name}/{version}", "resources": [*map(_entry, each)]}
        for version, each in versions.items()
    ]
    return {"name": name, "metadata": {"name": name}, "versions": listed}


def _entry(resource: Resource) -> Object:
    return {
        "resource": resource.plural,
        "responseKind": {"kind": resource.kind.name},
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "subresources": [{"subresource": name} for name in resource.subresources],
        "verbs": _VERBS,
    }


def _resources(resources: list[Resource]) -> Object:
    listed = [
        {"name": name, "kind": each.kind.name, "namespaced": each.namespaced, "verbs": _VERBS}
        for each in resources
        for name in (each.plural, *(f"{each.plural}/{sub}" for sub in each.subresources))
    ]
    return {"resources": listed}
