"""JSON as Go writes it: a map's keys in order, a struct's as declared, and safe in HTML."""

import json
import math
import re
from typing import Any

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.kinds import is_nil, valid_text
from oarlock_observer.templates.values.printing import float_text
from oarlock_observer.templates.values.structs import Field, Struct
from oarlock_observer.templates.values.times import Time

_ALWAYS_ESCAPED = re.compile("[\u2028\u2029\ud800-\udfff]")
_encode_string = json.JSONEncoder(ensure_ascii=False).encode


def json_value(value: Any) -> Any:
    """As plain lists and dicts, whose keys are in Go's order."""
    if isinstance(value, str):
        return value
    if is_nil(value):
        return None
    if isinstance(value, Struct):
        return _members(value)
    if isinstance(value, dict):
        return {key: json_value(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [json_value(item) for item in value]
    return value.json() if isinstance(value, Time) else value


def _members(struct: Struct) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for field in struct.type.fields:
        value = struct.values[field.name]
        if not field.json:
            own = {each.json for each in struct.type.fields}
            members |= {key: item for key, item in _members(value).items() if key not in own}
        elif not _is_omitted(field, value):
            members[field.json] = json_value(value)
    return members


def _is_omitted(field: Field, value: object) -> bool:
    """A pointer to false or to 0 is not empty."""
    return field.omit_empty and (is_nil(value) if field.zero is None else not value)


def to_json(value: object, *, indent: bool = False, escape_html: bool = True) -> str:
    text = _write(json_value(value), "\n" if indent else "")
    if escape_html:
        text = html_safe(text)
    if text.isascii():
        return text
    return _ALWAYS_ESCAPED.sub(lambda found: f"\\u{ord(valid_text(found[0])):04x}", text)


def html_safe(json_text: str) -> str:
    """The same JSON, with Go's escapes for what is special in HTML."""
    return json_text.replace("<", r"\u003c").replace(">", r"\u003e").replace("&", r"\u0026")


def _write(value: Any, margin: str) -> str:
    """The `json` module cannot be told to write floats as Go does."""
    if isinstance(value, str):
        return _encode_string(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise TemplateError("JSON has no infinity and no NaN")
        return float_text(value, range(-6, 21)).replace("e-0", "e-")
    if not (value and isinstance(value, list | dict)):
        return json.dumps(value)
    inner, colon = (margin + "  ", ": ") if margin else ("", ":")
    if isinstance(value, list):
        return f"[{','.join(inner + _write(item, inner) for item in value)}{margin}]"
    members = (inner + _encode_string(key) + colon + _write(value[key], inner) for key in value)
    return f"{{{','.join(members)}{margin}}}"
