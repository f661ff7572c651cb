"""What the chart knows of the settings: their names and their schema.

The chart turns each value into the text of a flag, so a setting's schema admits every value whose
text the process reads: `true`, `"yes"` and `1` for a switch, and anything at all for text.
"""

import json
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from oarlock.settings import ServiceSettings, Settings, flag_name

Schema = dict[str, Any]

PREFIX = "settings."
EXTRA = "extraControllers"

_WIDTH = 100
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def single(pattern: str, *types: str, flags: str = "") -> Schema:
    """One value. The chart leaves out a null, and a list of one item has that item's text."""
    text = rf"{flags}^\s*({pattern})\s*$"
    return {"type": [*types, "string", "array", "null"], "pattern": text, "maxItems": 1}


TYPES: dict[str, Schema] = {
    "switch": single("true|false|yes|no|on|off|[tfyn01]", "boolean", "integer", flags="(?i)")
    | {"minimum": 0, "maximum": 1},
    "integer": single(r"[-+]?[0-9_]+(\.0*)?", "integer"),
    "number": single("[-+0-9_.eE]+", "number"),
    "duration": single("0|([0-9.]+(ns|us|µs|ms|s|m|h|d))+", "integer")
    | {"minimum": 0, "maximum": 0},
}


def reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{PREFIX}{name}"}


def field_schema(field: FieldInfo) -> Schema:
    annotation, metadata = field.annotation, list(field.metadata)
    if len(kinds := get_args(annotation)) == 2 and type(None) in kinds:
        (annotation,) = set(kinds) - {type(None)}
    if get_origin(annotation) is Annotated:
        annotation, *more = get_args(annotation)
        metadata += more
    schema = value_schema(annotation, metadata)
    if schema and field.default is None:  # empty text means unset
        return {"anyOf": [schema, {"type": "string", "pattern": r"^\s*$"}]}
    return schema


def value_schema(annotation: Any, metadata: list[Any]) -> Schema:
    """Empty where only the process can judge."""
    rewritten = any(isinstance(each, BeforeValidator) for each in metadata)
    if annotation is timedelta:
        return reference("duration")
    if get_origin(annotation) is Literal:
        return single(choices(annotation), flags="(?i)" if rewritten else "")
    if get_origin(annotation) is tuple and get_origin(item := get_args(annotation)[0]) is Literal:
        text = {"type": "string", "pattern": rf"^({choices(item)}|[,\s])*$"}
        return text | {"type": ["array", "string", "null"], "items": text}
    name = {bool: "switch", int: "integer", float: "number"}.get(annotation)
    if not name or rewritten:
        return {}
    bounds = {
        keyword: getattr(each, bound)
        for each in metadata
        for bound, keyword in _BOUNDS.items()
        if getattr(each, bound, None) is not None
    }
    return reference(name) | bounds


def choices(literal: Any) -> str:
    return "|".join(re.escape(choice).replace(r"\-", "-") for choice in get_args(literal))


def flag_schemas(cls: type[Settings]) -> dict[str, Schema]:
    """`config`, the settings file, is a flag of every process."""
    fields = {flag_name(name): field_schema(field) for name, field in cls.model_fields.items()}
    return fields | {"config": {}}


def definitions(components: dict[str, dict[str, Schema]]) -> dict[str, Schema]:
    shared: dict[str, Schema] = {}
    for settings in components.values():
        for name, schema in settings.items():
            shared[name] = schema if shared.get(name, schema) == schema else {}
    sections = {"defaults": {"properties": shared}}
    for component, settings in components.items():
        # The chart drops observe-only where it means nothing, and a null takes back a default.
        own = {"observe-only": {}} | settings
        others = "|".join(name for name in shared if name not in own)
        sections[component] = {
            "properties": {
                name: inherited(name) if schema and schema == shared[name] else schema
                for name, schema in own.items()
            },
            "patternProperties": {f"^({others})$": {"type": "null"}},
        }
    closed = {name: each | {"additionalProperties": False} for name, each in sections.items()}
    # The chart cannot know an extra controller's own settings, only how a flag is spelt.
    extra = {
        "properties": {name: each for name, each in flag_schemas(ServiceSettings).items() if each},
        "propertyNames": {"pattern": "^[a-zA-Z][a-zA-Z0-9-]*$"},
    }
    return {PREFIX + name: schema for name, schema in (TYPES | closed | {EXTRA: extra}).items()}


def inherited(name: str) -> Schema:
    return reference(f"defaults/properties/{name}")


def dump(value: Any, indent: int = 0, lead: int = 0) -> str:
    """JSON, with each object that fits on one line."""
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict) or not value or indent + lead + len(flat) < _WIDTH:
        return flat
    lines = [
        f"{' ' * indent}  {json.dumps(key)}: {dump(item, indent + 2, len(key) + 4)}"
        for key, item in value.items()
    ]
    return "{\n" + ",\n".join(lines) + f"\n{' ' * indent}}}"


def chart_files(chart: Path, types: dict[str, type[Settings]]) -> dict[Path, str]:
    """`types` has each component's settings class."""
    path = chart / "values.schema.json"
    schema = json.loads(path.read_text())
    components = {component: flag_schemas(cls) for component, cls in types.items()}
    kept = {name: each for name, each in schema["$defs"].items() if not name.startswith(PREFIX)}
    schema["$defs"] = kept | definitions(components)
    # A template cannot read the schema, and must know which components take a default.
    names = {component: list(settings) for component, settings in components.items()}
    names[EXTRA] = list(flag_schemas(ServiceSettings))
    texts = {path: dump(schema), chart / "setting-names.json": json.dumps(names, indent=2)}
    return {file: f"{text}\n" for file, text in texts.items()}
