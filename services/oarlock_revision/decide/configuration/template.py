"""A template: its checks, its identity once defaulted, and the Revision that it describes."""

from collections.abc import Mapping

from oarlock.children.ownership import owner_reference
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, fingerprint, labels
from oarlock.quantities import format_quantity, parse_quantity
from oarlock.selectors import is_label_key, is_label_value
from oarlock_revision.model import names
from oarlock_revision.model.containers import PROBES, containers_of
from oarlock_revision.model.errors import InvalidSpec, quoted
from oarlock_revision.model.options import INT32_MAX, SpecOptions
from oarlock_revision.model.spec import ParsedSpec, parse_spec, without_crd_defaults
from oarlock_revision.model.validation import check_dns_label, validate
from oarlock_revision.model.workload import parse_workload

TEMPLATE_SPEC_HASH = names.OARLOCK + "template-spec-hash"
"""On a Revision: its spec as the template gave it, since a webhook may change what is stored."""

# These say whose a Revision is and whether it runs, so a template cannot set them.
_RESERVED_LABELS = (
    *(names.NAME_LABEL, names.UID_LABEL, names.ROUTE_LABEL, names.ROUTING_STATE_LABEL),
    *(names.CONFIGURATION_LABEL, names.CONFIGURATION_UID_LABEL, names.GENERATION_LABEL),
    *(names.SERVICE_LABEL, names.SERVICE_UID_LABEL, names.KNATIVE_HASH_LABEL),
)
_RESERVED_ANNOTATIONS = (names.ROUTES, names.ROUTING_STATE_MODIFIED, TEMPLATE_SPEC_HASH)
_UNENFORCED_FIELDS = ("containerConcurrency", "responseStartTimeoutSeconds", "idleTimeoutSeconds")
_PROBE_DEFAULTS = {"successThreshold": 1, "failureThreshold": 3, "timeoutSeconds": 1}
_KEY_RULE = "a key is an optional domain and a slash, then up to 63 letters, digits, -, _ and ."
_ANY_NAME = "revision"


def own_name(owner: Object) -> str:
    """The name that the template gives its Revision; empty if it leaves that to us."""
    name: str = dig(_template(owner), "metadata", "name", default="")
    return name


def generated_name(configuration: Object) -> str:
    metadata = configuration["metadata"]
    return names.child_name(metadata["name"], f"{metadata['generation']:05}")


def check_template(owner: Object, options: SpecOptions) -> ParsedSpec:
    """For a Service or a Configuration. Raises InvalidSpec, with the path in that object."""
    check_dns_label("metadata.name", owner["metadata"]["name"])
    try:
        _check_own_name(owner)
        _check_keys(_template(owner))
        return parse_spec(_as_revision(_template(owner), owner), "", options)
    except InvalidSpec as error:
        raise InvalidSpec(f"spec.template.{error.field}", error.problem) from None


def new_revision(configuration: Object, name: str) -> Object:
    """The template as it was written, with the labels that say where it came from."""
    metadata = configuration["metadata"]
    revision = _as_revision(_template(configuration), configuration)
    of_service = (names.SERVICE_LABEL, names.SERVICE_UID_LABEL)
    revision["metadata"] |= {"name": name, "ownerReferences": [owner_reference(configuration)]}
    revision["metadata"]["labels"] |= {
        **{key: value for key, value in labels(configuration).items() if key in of_service},
        names.CONFIGURATION_LABEL: metadata["name"],
        names.CONFIGURATION_UID_LABEL: metadata["uid"],
        names.GENERATION_LABEL: str(metadata["generation"]),
    }
    revision["metadata"]["annotations"][TEMPLATE_SPEC_HASH] = _spec_hash(revision["spec"])
    return revision


def template_hash(configuration: Object) -> str:
    """Equal for valid templates that differ only in the defaults that they spell out."""
    template = _template(configuration)
    metadata = [own_name(configuration), labels(template), annotations(template)]
    return fingerprint([_spec_hash(template["spec"]), *metadata])


def has_spec_of_template(revision: Object, configuration: Object) -> bool:
    wanted = _spec_hash(_template(configuration)["spec"])
    if recorded := annotations(revision).get(TEMPLATE_SPEC_HASH):
        return recorded == wanted
    try:  # Knative made it
        validate(revision, INT32_MAX)
    except InvalidSpec:
        return False
    return _spec_hash(revision["spec"]) == wanted


def _template(owner: Object) -> Object:
    template: Object = dig(owner, "spec", "template", default={})
    return template


def _as_revision(template: Object, owner: Object) -> Object:
    return {
        "apiVersion": f"{names.REVISION.group}/{names.REVISION.version}",
        "kind": names.REVISION.name,
        "metadata": {
            "name": _ANY_NAME,
            "namespace": owner["metadata"]["namespace"],
            "labels": _without(labels(template), _RESERVED_LABELS),
            "annotations": _without(annotations(template), _RESERVED_ANNOTATIONS),
        },
        "spec": template.get("spec") or {},
    }


def _without(entries: Mapping[str, str], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: value for key, value in entries.items() if key not in keys}


def _check_own_name(owner: Object) -> None:
    if not (name := own_name(owner)):
        return
    if owner["metadata"].get("generateName"):
        raise InvalidSpec("metadata.name", "cannot be set in an object made with generateName")
    if not name.startswith(prefix := owner["metadata"]["name"] + "-"):
        raise InvalidSpec("metadata.name", f"must begin with {prefix!r}, unlike {quoted(name)}")
    check_dns_label("metadata.name", name)


def _check_keys(template: Object) -> None:
    """The API server checks an object's own labels and annotations, but not its template's."""
    for key, value in labels(template).items():
        if not is_label_key(key):
            raise InvalidSpec("metadata.labels", f"{quoted(key)} is not valid: {_KEY_RULE}")
        if not is_label_value(value):
            problem = f"must be up to 63 letters, digits, -, _ and ., not {quoted(value)}"
            raise InvalidSpec(f"metadata.labels[{key}]", problem)
    for key in annotations(template):
        if not is_label_key(key.lower()):
            raise InvalidSpec("metadata.annotations", f"{quoted(key)} is not valid: {_KEY_RULE}")


def _spec_hash(spec: Object) -> str:
    """Of the pods that a valid spec gives. It is stored, so it must not change between releases."""
    workload = parse_workload({"metadata": {"name": _ANY_NAME}, "spec": spec})
    for _, container in containers_of(workload.pod):
        _normalize(container)
        for probe in container.keys() & PROBES:
            container[probe] = _PROBE_DEFAULTS | container[probe]
    unenforced = [spec.get(field) or 0 for field in _UNENFORCED_FIELDS]
    return fingerprint([without_crd_defaults(workload.pod), workload.h2c, unenforced])


def _normalize(container: Object) -> None:
    """A client in Go, such as `kn`, rewrites these in a template that it means to leave alone."""
    if resources := container.pop("resources", None):
        container["resources"] = resources | {
            group: {name: _canonical(amount) for name, amount in amounts.items()}
            for group in ("limits", "requests")
            if isinstance(amounts := resources.get(group), dict)
        }
    for field, default in (("env", ("value", "")), ("volumeMounts", ("readOnly", False))):
        if entries := container.get(field):
            container[field] = [dict(e for e in each.items() if e != default) for each in entries]


def _canonical(amount: str | int) -> str | int:
    try:
        return format_quantity(parse_quantity(amount))
    except InvalidInput:  # the Deployment will be refused for it
        return amount
