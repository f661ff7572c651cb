"""Whether the API server enforces the admission policies that come with the optional CRDs."""

from oarlock.fields import dig
from oarlock.keys import Key, Kind, Object
from oarlock.kube import Kube
from oarlock.sandbox.manifests import Component, crd_kind
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation

_SELECTORS = ("namespaceSelector", "objectSelector")


async def check_admission(install: Installation) -> list[Finding]:
    findings = []
    for name in install.services:
        component = Component(name)
        shipped = component.admission()
        guarded = [
            crd_kind(crd).name
            for crd in component.optional_crds().values()
            if _is_guarded(crd, shipped) and await install.kube.discovery.serves(crd_kind(crd))
        ]
        if not guarded:
            continue
        kinds = " or ".join(guarded)
        if faults := [fault for obj in shipped if (fault := await _fault(install.kube, obj))]:
            message = f"A {kinds} can be made unchecked: {'; '.join(faults)}"
            remedy = (
                f"upgrade the release that installs its CRD, or apply the chart's "
                f"components/{name}/admission.yaml; then delete any {kinds} that you do not trust"
            )
            findings.append(Finding("error", message, remedy))
        else:
            findings.append(Finding("ok", f"The API server checks who makes a {kinds}"))
    return findings


def _is_guarded(crd: Object, shipped: list[Object]) -> bool:
    return any(
        crd["spec"]["names"]["plural"] in rule["resources"]
        for obj in shipped
        for rule in dig(obj, "spec", "matchConstraints", "resourceRules", default=())
    )


async def _fault(kube: Kube, shipped: Object) -> str:
    """Of a policy or a binding."""
    key = Key("", Kind.of(shipped), shipped["metadata"]["name"])
    if not (live := await kube.get(key)):
        return f"there is no {key.kind.name} {key.name}"
    if not _demands(shipped["spec"]) <= _demands(live["spec"]):
        return f"the {key.kind.name} {key.name} demands less than the chart's"
    if _has_exemptions(live["spec"]):
        return f"the {key.kind.name} {key.name} exempts some requests"
    return ""


def _demands(spec: Object) -> set[tuple[str, ...]]:
    """What it says of refusals, without its messages and the server's defaults."""
    rules = dig(spec, "matchConstraints", "resourceRules", default=())
    return {
        *((field, spec[field]) for field in ("policyName", "failurePolicy") if field in spec),
        *(("action", action) for action in spec.get("validationActions", ())),
        *(("check", *each["expression"].split()) for each in spec.get("validations", ())),
        *(
            (group, resource, operation)
            for rule in rules
            for group in rule["apiGroups"]
            for resource in rule["resources"]
            for operation in rule["operations"]
        ),
    }


def _has_exemptions(spec: Object) -> bool:
    match = spec.get("matchConstraints") or spec.get("matchResources") or {}
    return bool(
        spec.get("matchConditions")
        or dig(spec, "matchResources", "resourceRules")
        or any(match.get(field) for field in (*_SELECTORS, "excludeResourceRules"))
    )
