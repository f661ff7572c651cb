"""Takes environment values, arguments and a Secret's data out of the reason for a write."""

import base64
import contextlib
from collections.abc import Iterable
from typing import Any

from oarlock.errors import one_line
from oarlock.keys import Object

HIDDEN = "[hidden]"

_SHORTEST = 4
"""A shorter value, such as `1` or `on`, is in many a sentence by chance."""
_PRIVATE_FIELDS = frozenset({"env", "args", "command"})
_SCALARS = (str, int)


def without_private_values(reason: str, objects: Iterable[Object], public: str) -> str:
    """`objects` are those that the reason may quote. What `public` holds, such as a name, stays."""
    values: list[str] = []
    for obj in objects:
        _find_private(obj.get("spec"), values)
        if obj.get("kind") == "Secret":
            values += _secret_data(obj)
    # The value of a flag may be quoted without the flag.
    values += [value.partition("=")[2] for value in values if "=" in value]
    quoted = {v for v in values if len(v) >= _SHORTEST and v in reason and v not in public}
    for value in sorted(quoted, key=len, reverse=True):
        reason = reason.replace(value, HIDDEN)
    return one_line(reason)


def _find_private(node: Any, values: list[str]) -> None:
    if isinstance(node, dict):
        for key, value in node.items():
            if key in _PRIVATE_FIELDS:
                values += _strings(value)
            elif not isinstance(value, _SCALARS):
                _find_private(value, values)
    elif isinstance(node, list | tuple):
        for item in node:
            _find_private(item, values)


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
