"""The values that a webhook rule sends about each pod."""

import re

import msgspec

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object

_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")
_ESCAPES = {
    "\a": r"\a",
    "\b": r"\b",
    "\f": r"\f",
    "\n": r"\n",
    "\r": r"\r",
    "\t": r"\t",
    "\v": r"\v",
    '"': r"\"",
    "\\": r"\\",
}


def parameters_for(webhook: Object, pod: Object) -> dict[str, str]:
    """Raises InvalidInput, naming the parameter, if one has no value for this pod."""
    values = {}
    for parameter in webhook.get("parameters") or ():
        key = parameter.get("key", "")
        path = dig(parameter, "valueFrom", "fieldRef", "fieldPath")
        try:
            values[key] = parameter.get("value") or _field(pod, path)
        except InvalidInput as error:
            raise InvalidInput(f"the parameter {key[:80]!r} {error}") from None
    return values


def reads_pod_fields(webhook: Object) -> bool:
    return any(parameter.get("valueFrom") for parameter in webhook.get("parameters") or ())


def _field(pod: Object, path: str | None) -> str:
    if not path:
        raise InvalidInput("has neither a value nor a fieldPath")
    if subscript := _SUBSCRIPT.fullmatch(path):
        value = dig(pod, "metadata", subscript[1], subscript[2])
    elif path in ("metadata.labels", "metadata.annotations"):
        entries = sorted(dig(pod, *path.split("."), default={}).items())
        value = "\n".join(f'{key}="{"".join(map(_escaped, text))}"' for key, text in entries)
    else:
        *parents, last = path.split(".")
        parent = dig(pod, *parents)
        if not isinstance(parent, dict):
            raise InvalidInput(f"reads {path[:80]}, but the pod has no object on the way there")
        value = parent.get(last)
    text = value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()
    return "" if text == "null" else text


def _escaped(character: str) -> str:
    """As in a Go string literal."""
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    code = ord(character)
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
