"""The CustomResourceDefinition of a typed kind."""

import re

from oarlock.errors import InvalidInput, suggestion
from oarlock.keys import Kind, Object
from oarlock.resources.model import Column, Resource
from oarlock.resources.schema import structural_schema

_LABEL = r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?"
_GROUP = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)+")
_AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}


def crd_of(resource: type[Resource]) -> Object:
    """Raises InvalidInput, with the reason, for a model that the API server could not take."""
    kind = _checked_kind(resource)
    schema = _root_schema(resource)
    version: Object = {"name": kind.version, "served": True, "storage": True}
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
    if resource.COLUMNS:  # the server shows the age by itself only where there are no others
        columns = [_column(resource, column, schema) for column in resource.COLUMNS]
        has_age = any(column["name"] == _AGE["name"] for column in columns)
        version["additionalPrinterColumns"] = columns if has_age else [*columns, dict(_AGE)]
    names = _names(resource)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "names": names,
            "scope": "Namespaced" if resource.NAMESPACED else "Cluster",
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


def _checked_kind(resource: type[Resource]) -> Kind:
    kind = getattr(resource, "KIND", None)
    if not (
        isinstance(kind, Kind)
        and _GROUP.fullmatch(kind.group)
        and re.fullmatch(_LABEL, kind.version)
        and re.fullmatch(_LABEL, kind.name.lower())
    ):
        raise InvalidInput(
            f"{resource.__name__} needs a KIND with a name, a group that is a domain, and a "
            'version, such as KIND = Kind("Site", "example.com", "v1")'
        )
    return kind


def _names(resource: type[Resource]) -> Object:
    name = resource.KIND.name
    plural = resource.PLURAL or plural_of(name.lower())
    short_names = resource.SHORT_NAMES
    if isinstance(short_names, str):
        raise InvalidInput(f"{resource.__name__}.SHORT_NAMES must be a tuple, not a string")
    for word in (plural, *short_names):
        if not re.fullmatch(_LABEL, word):
            raise InvalidInput(f"{resource.__name__}'s name {word!r} is not a lower-case DNS label")
    names = {"kind": name, "listKind": f"{name}List", "plural": plural, "singular": name.lower()}
    return names | ({"shortNames": list(short_names)} if short_names else {})


def plural_of(word: str) -> str:
    """The regular English plural."""
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return f"{word}es"
    return f"{word[:-1]}ies" if re.search("[^aeiou]y$", word) else f"{word}s"


def _root_schema(resource: type[Resource]) -> Object:
    schema = structural_schema(resource)
    fields = schema["properties"]
    # An object that no controller has seen has no status.
    fields.get("status", {}).pop("default", None)
    if "status" in schema.get("required", ()):
        raise InvalidInput(f"{resource.__name__}.status needs a default: a new object has none")
    standard = {"apiVersion": "string", "kind": "string", "metadata": "object"}
    own = {name: field for name, field in fields.items() if name not in standard}
    return schema | {"properties": {name: {"type": t} for name, t in standard.items()} | own}


def _column(resource: type[Resource], column: Column, schema: Object) -> Object:
    path = column.field.removeprefix(".")
    field = schema
    # The server owns the schema of `metadata`, and a filter may hold anything.
    steps = [] if path.startswith("metadata.") else re.sub(r"\[.*?\]", ".[]", path).split(".")
    for step in steps:
        known = field.get("properties", {})
        inner = known.get(step) or field.get("items") or field.get("additionalProperties")
        if inner is None and "properties" in field:
            raise InvalidInput(
                f"the column {column.name} of {resource.__name__} shows {path}, "
                f"but there is no field {step}{suggestion(step, known)}"
            )
        field = inner or {}
    if field.get("format") == "date-time" or path == "metadata.creationTimestamp":
        type_ = "date"
    else:
        type_ = field["type"] if field.get("type") in ("integer", "number", "boolean") else "string"
    wide = {"priority": 1} if column.wide else {}
    return {"name": column.name, "type": type_, "jsonPath": f".{path}"} | wide
