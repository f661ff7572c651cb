"""Takes environment values, arguments and a Secret's data out of the reason for a write."""

import base64
import contextlib
import json
import re
from collections.abc import Iterable
from typing import Any

from oarlock.errors import one_line
from oarlock.keys import Object

HIDDEN = "[hidden]"

_SHORTEST = 4
"""A shorter value, such as `1` or `on`, is in many a sentence by chance."""
_PRIVATE_FIELDS = frozenset({"env", "args", "command"})
_SCALARS = (str, int)
_ESCAPABLE = re.compile(r"""[\x00-\x1f"'\\]""")


def without_private_values(reason: str, objects: Iterable[Object], public: str) -> str:
    """`objects` are those that the reason may quote. What `public` holds, such as a name, stays."""
    values = {value for obj in objects for value in _private_values(obj)}
    # The value of a flag may be quoted without the flag.
    values |= {value.partition("=")[2] for value in values if "=" in value}
    fitting = [value for value in values if _SHORTEST <= len(value.strip()) <= len(reason)]
    forms = [form for value in fitting for form in _forms(value)]
    quoted = [form for form in forms if form in reason and form not in public]
    for value in sorted(quoted, key=len, reverse=True):
        reason = reason.replace(value, HIDDEN)
    return one_line(reason)


def _private_values(obj: Object) -> list[str]:
    values = _secret_data(obj) if obj.get("kind") == "Secret" else []
    pending: list[Any] = [obj.get("spec"), obj.get("template")]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            for key, value in node.items():
                if key in _PRIVATE_FIELDS:
                    values += _strings(value)
                elif not isinstance(value, _SCALARS):
                    pending.append(value)
        elif isinstance(node, list | tuple):
            pending += node
    return values


def _forms(value: str) -> list[str]:
    """Also as Go, Python and our own errors write it, since a reason often holds an error."""
    if not _ESCAPABLE.search(value):
        return [value.strip()]
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    return [value.strip(), in_json, repr(value)[1:-1], one_line(value)]


def _strings(field: Any) -> list[str]:
    """From a text, a map of texts, or a list of texts or of `{name, value}`."""
    if isinstance(field, dict):
        field = list(field.values())
    items = field if isinstance(field, list | tuple) else [field]
    values = [item.get("value") if isinstance(item, dict) else item for item in items]
    return [value for value in values if isinstance(value, str)]


def _secret_data(secret: Object) -> list[str]:
    encoded = _strings(secret.get("data"))
    values = [*encoded, *_strings(secret.get("stringData"))]
    for text in encoded:
        with contextlib.suppress(ValueError):
            values.append(base64.b64decode(text).decode().strip())
    return values
