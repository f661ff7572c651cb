"""From a model's JSON Schema to the structural schema that the API server demands."""

from datetime import timedelta
from typing import Any

import re2
from pydantic import BaseModel, PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, NoDefault
from pydantic_core import core_schema

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import without_nulls
from oarlock.resources.model import to_json
from oarlock.times import format_duration

_KEPT = frozenset(
    {"type", "description", "enum", "pattern", "multipleOf", "minimum", "maximum"}
    | {f"{bound}{what}" for bound in ("min", "max") for what in ("Length", "Items", "Properties")}
)
_FORMATS = ("date-time", "date", "uuid", "uri", "email", "ipv4", "ipv6", "int32", "int64")
"""Those that mean the same to pydantic and to the API server."""
_SCALARS = ("string", "integer", "number", "boolean")
_ANYTHING = "x-kubernetes-preserve-unknown-fields"


def structural_schema(model: type[BaseModel]) -> Object:
    """Raises InvalidInput, with the field and the reason, if the model cannot have one."""
    try:
        source = model.model_json_schema(schema_generator=_WithEmptyDefaults)
    except PydanticUserError as error:
        raise InvalidInput(f"{model.__name__} has no JSON schema: {error.message}") from None
    return _Converter(model.__name__, source.get("$defs", {})).convert(source, "")


class _WithEmptyDefaults(GenerateJsonSchema):
    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        """A factory such as `list` or a model is a constant too, unlike one such as `uuid4`."""
        factory = schema.get("default_factory")
        default = factory() if isinstance(factory, type) else schema.get("default", NoDefault)
        if isinstance(default, timedelta) and "serialization" in schema["schema"]:
            return format_duration(default)  # a Duration
        return to_json(default) if isinstance(default, BaseModel) else default


class _Converter:
    def __init__(self, model: str, definitions: Object) -> None:
        self._model = model
        self._definitions = definitions
        self._open: list[str] = []
        """The definitions that the present field lies within."""

    def convert(self, source: Object, field: str) -> Object:
        if "$ref" in source:
            return self._reference(source, field)
        if "anyOf" in source or "oneOf" in source:
            return self._union(source, field) | _keywords(source)
        schema = _keywords(source)
        if "type" not in schema:
            if "enum" in schema:
                raise self._refusal(field, "its values are not all of one type")
            return schema | {_ANYTHING: True}
        if schema["type"] == "object":
            return schema | self._object(source, field)
        if schema["type"] == "array":
            return self._array(source, field) | schema
        if schema["type"] not in _SCALARS:
            raise self._refusal(field, "it can only be None")
        return schema

    def _reference(self, source: Object, field: str) -> Object:
        name = source["$ref"].rpartition("/")[2]
        if name in self._open:
            raise self._refusal(
                field, f"{name} contains itself; use dict[str, Any] for the inner one"
            )
        self._open.append(name)
        schema = self.convert(self._definitions[name], field)
        self._open.pop()
        return schema | _keywords(source)

    def _union(self, source: Object, field: str) -> Object:
        given = source.get("anyOf") or source["oneOf"]
        members = [self.convert(one, field) for one in given if one != {"type": "null"}]
        nullable = {"nullable": True} if len(members) < len(given) else {}
        types = [member.get("type", "any") for member in members]
        if len(members) == 1:
            if nullable and "enum" in members[0] and field.endswith("[*]"):
                raise self._refusal(field, "the API server takes no None among an enum's values")
            return members[0] | nullable
        if sorted(types) == ["integer", "number"]:
            return members[types.index("number")] | nullable
        if sorted(types) == ["integer", "string"]:
            # The server applies a bound only to a number, and a pattern only to a string.
            both = members[0] | members[1]
            checks = {name: value for name, value in both.items() if name not in ("type", "enum")}
            either = [{"type": "integer"}, {"type": "string"}]
            return {"x-kubernetes-int-or-string": True, "anyOf": either} | checks | nullable
        if len(set(types)) == 1 and all("enum" in member for member in members):
            values = [value for member in members for value in member["enum"]]
            return {"type": types[0], "enum": values} | nullable
        raise self._refusal(
            field,
            f"it is a union of {' and '.join(types)}, and a field has one type, except for "
            "int | str; give each alternative an optional field of its own",
        )

    def _object(self, source: Object, field: str) -> Object:
        if "properties" not in source:
            patterned = next(iter(source.get("patternProperties", {}).values()), True)
            values = source.get("additionalProperties", patterned)
            if values is True:
                return {_ANYTHING: True}
            return {"additionalProperties": self.convert(values, f"{field}[*]")}
        required, properties = source.get("required", []), {}
        for name, inner in source["properties"].items():
            path = f"{field}.{name}".removeprefix(".")
            properties[name] = self.convert(inner, path)
            if problem := _problem_of_default(properties[name]):
                raise self._refusal(path, f"its default {problem}; use None for no value")
            # None is written as an absent field, and the server reads null as one.
            if properties[name].pop("nullable", False) and name in required:
                raise self._refusal(
                    path, "it may be None, which means absent, so it needs a default"
                )
        return {"properties": properties} | ({"required": required} if required else {})

    def _array(self, source: Object, field: str) -> Object:
        if "prefixItems" in source:
            raise self._refusal(
                field, "it is a tuple, and a list's items have one type; use a model"
            )
        items = self.convert(source.get("items", {}), f"{field}[*]")
        if not source.get("uniqueItems"):
            return {"type": "array", "items": items}
        if items.get("type") not in _SCALARS or items.get("nullable"):
            raise self._refusal(
                field, "a set can hold only strings, numbers or booleans; use a list"
            )
        return {"type": "array", "items": items, "x-kubernetes-list-type": "set"}

    def _refusal(self, field: str, reason: str) -> InvalidInput:
        return InvalidInput(f"{self._model} cannot have a structural schema: {field}: {reason}")


def _keywords(source: Object) -> Object:
    """Those that need no look at the schemas within."""
    schema = {k: v for k, v in source.items() if k in _KEPT or k.startswith("x-kubernetes-")}
    if "const" in source:
        schema["enum"] = [source["const"]]
    if source.get("format") in _FORMATS:
        schema["format"] = source["format"]
    if source.get("format") == "duration":  # pydantic reads only ISO 8601's, such as PT5M
        schema["pattern"] = "^-?P"
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in source:
            schema |= {bound: source[exclusive], exclusive: True}
    if source.get("default") is not None:
        default = without_nulls(source["default"])
        schema["default"] = sorted(default, key=str) if source.get("uniqueItems") else default
    return schema


def _problem_of_default(schema: Object) -> str:
    """pydantic does not check a default, and the API server does."""
    default = schema.get("default")
    least = schema.get("minLength") or schema.get("minItems") or schema.get("minProperties") or 0
    if isinstance(default, str | list | dict) and len(default) < least:
        return f"is shorter than its least length, {least}"
    if isinstance(default, str) and not re2.search(schema.get("pattern", ""), default):
        return "does not match its pattern"
    return ""
