"""A Service's Configuration and Route, and the patches that keep them as they should be.

Unlike a Deployment, neither is shared with other controllers, so whatever is added to one is
undone. A policy engine may insist on its change. Two annotations on the child keep that from
becoming a loop of writes.
"""

from collections.abc import Iterator

from oarlock.children.ownership import owner_reference
from oarlock.fields import dig
from oarlock.keys import Kind, Object
from oarlock.objects import annotations, fingerprint, labels, merge, merge_patch, without_nulls
from oarlock_revision.decide.service.spec import ServiceSpec
from oarlock_revision.model import names

REMOVED = names.OARLOCK + "removed-once"
"""The labels and annotations that we took off. One that comes back is left alone."""
OVERRULED = names.OARLOCK + "overruled"
"""A hash of each difference that outlasted our write, as when a webhook rewrites an image."""

_SECTIONS = ("labels", "annotations")
_MOST_REMEMBERED = 50
"""Of the removed keys that have not come back."""
# These tell a deployment tool that it made the object, or how to treat it. The label
# app.kubernetes.io/instance is copied: Argo CD never prunes an object that has an owner.
_NOT_COPIED = (
    names.LAST_APPLIED,
    names.OARLOCK,
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "helm.sh/hook",
    "helm.sh/resource-policy",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
)


def wanted_configuration(service: Object, spec: ServiceSpec) -> Object:
    marks = {
        "labels": {names.SERVICE_UID_LABEL: service["metadata"]["uid"]},
        "annotations": {names.ROUTES: service["metadata"]["name"]},
    }
    child = _child(names.CONFIGURATION, service, {"template": spec.template})
    return child | {"metadata": merge(child["metadata"], marks)}


def wanted_route(service: Object, spec: ServiceSpec) -> Object:
    traffic = [target.spec_entry() for target in spec.targets]
    return _child(names.ROUTE, service, {"traffic": traffic})


def repair_patch(live: Object, wanted: Object) -> Object:
    """The merge patch that undoes edits to a child and brings it up to date."""
    patch = _removal_patch(live, wanted)
    overruled = annotations(live).get(OVERRULED, "").split(",")
    for difference, part in _differences(live, wanted):
        if difference not in overruled:
            patch = _combined(patch, part)
    return patch


def overruled_patch(written: Object, wanted: Object) -> Object:
    """Notes what still differs straight after a write, since writing it again would be futile."""
    remaining = ",".join(sorted(difference for difference, _ in _differences(written, wanted)))
    if remaining == annotations(written).get(OVERRULED, ""):
        return {}
    return {"metadata": {"annotations": {OVERRULED: remaining or None}}}


def withdrawal_patch(route: Object, service: Object) -> Object:
    """Makes the Route cluster-local if the Service is. It never makes one public."""
    local = {
        name: names.CLUSTER_LOCAL
        for name in names.VISIBILITY_LABELS
        if labels(service).get(name) == names.CLUSTER_LOCAL != labels(route).get(name)
    }
    if not local:
        return {}
    # The label is the Service's, so it must not later pass for one that has come back.
    noted = [key for key in _removed(route) if key.removeprefix("labels:") not in local]
    return {"metadata": {"labels": local, "annotations": {REMOVED: " ".join(noted) or None}}}


def _child(kind: Kind, service: Object, spec: Object) -> Object:
    name = service["metadata"]["name"]
    return {
        "apiVersion": f"{kind.group}/{kind.version}",
        "kind": kind.name,
        "metadata": {
            "name": name,
            "namespace": service["metadata"]["namespace"],
            "ownerReferences": [owner_reference(service)],
            "labels": _copied(labels(service)) | {names.SERVICE_LABEL: name},
            "annotations": _copied(annotations(service)),
        },
        "spec": spec,
    }


def _copied(entries: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in entries.items() if not name.startswith(_NOT_COPIED)}


def _differences(live: Object, wanted: Object) -> Iterator[tuple[str, Object]]:
    """For each wanted value that the child lacks: a hash of both values, and the patch."""
    for section in _SECTIONS:
        for name, value in wanted["metadata"][section].items():
            if (found := dig(live, "metadata", section, name)) != value:
                yield _hash(section, name, found, value), {"metadata": {section: {name: value}}}
    old, new = without_nulls(live.get("spec") or {}), wanted["spec"]
    if old != new:
        yield _hash(old, new), {"spec": merge_patch(old, new)}


def _removal_patch(live: Object, wanted: Object) -> Object:
    """Takes off what the Service does not have. Oarlock's own keys stay, such as a pause."""
    present, ours, noted = _keys(live), set(_keys(wanted)), _removed(live)
    extra = [key for key in present if key not in ours and key not in noted]
    # A key that the Service has taken up is forgotten, so that it goes when the Service drops it.
    earlier = [key for key in noted if key not in ours]
    if not extra and earlier == noted:
        return {}
    back = [key for key in earlier if key in present]
    gone = [key for key in earlier if key not in present][-_MOST_REMEMBERED:]
    metadata: Object = {"annotations": {REMOVED: " ".join([*back, *gone, *extra]) or None}}
    for key in extra:
        section, _, name = key.partition(":")
        metadata.setdefault(section, {})[name] = None
    return {"metadata": metadata}


def _keys(child: Object) -> list[str]:
    """Each as `labels:NAME` or `annotations:NAME`."""
    return [
        f"{section}:{name}"
        for section in _SECTIONS
        for name in dig(child, "metadata", section, default={})
        if not name.startswith(names.OARLOCK)
    ]


def _removed(child: Object) -> list[str]:
    return annotations(child).get(REMOVED, "").split()


def _combined(one: Object, other: Object) -> Object:
    """Two merge patches as one. Unlike `merge`, it keeps the nulls."""
    both = {name: _combined(one[name], other[name]) for name in one.keys() & other.keys()}
    return one | other | both


def _hash(*values: object) -> str:
    return fingerprint(values)[:12]
