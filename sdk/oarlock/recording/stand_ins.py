"""Replaces the values of Secrets, wherever they occur, with stand-ins such as `left-out-1`."""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from oarlock.children.drift import MANAGED_FIELDS
from oarlock.keys import Object

_STAND_IN = re.compile(r"left-out-(setting|copy|(new-)?[0-9]+)")
_SHORT = 6
"""A shorter value is replaced only where it is a whole string: it is part of too many words."""
_LONG = 12
"""A shorter value that is part of an object's name, such as `postgres`, is taken for that name."""
_HOLDS_DATA = re.compile(r'last-applied|token|"(data|stringData)"')
"""Matches the name or the value of an annotation in which a tool keeps a copy of a Secret."""


class StandIns:
    """Equal values get the same stand-in, so a copy that was up to date still is."""

    def __init__(self, prefix: str, key: str, names: Iterable[str] = ()) -> None:
        """`key` and `names` are in the recording in any case, and must go on matching."""
        self._prefix = prefix
        self._key = key
        self._names = "\n".join(names)
        self._by_value: dict[bytes, str] = {}
        self._by_text: dict[str, str] = {}
        """By each form in which a value may occur."""

    def hide_secret(self, secret: Object) -> Object:
        """A Secret, or a patch of one, with stand-ins for its data. Notes what they stand for."""
        hidden = dict(secret)
        for field, encoded in (("data", True), ("stringData", False)):
            if isinstance(values := secret.get(field), dict):
                hidden[field] = {name: self._hide(text, encoded) for name, text in values.items()}
        if annotations := (secret.get("metadata") or {}).get("annotations"):
            kept = {
                name: "left-out-copy" if _is_copy(name, text) else text
                for name, text in annotations.items()
            }
            hidden["metadata"] = secret["metadata"] | {"annotations": kept}
        return hidden

    def add(self, value: bytes, stand_in: str) -> None:
        text = value.decode(errors="replace")
        forms = (text, text.strip(), json.dumps(text)[1:-1])
        for form, replacement in (*((f, stand_in) for f in forms), _in_base64(value, stand_in)):
            is_name = form in self._key or (len(form) < _LONG and form in self._names)
            if not is_name:
                self._by_text.setdefault(form, replacement)

    def hide_copies(self, value: Any) -> Any:
        """Plain JSON, with stand-ins for all the values that have been noted."""
        if not self._by_text:
            return value
        whole = msgspec.json.encode(value)
        present = [text for text in self._by_text if msgspec.json.encode(text)[1:-1] in whole]
        patterns = [
            re.escape(text) if len(text) >= _SHORT else rf"\A{re.escape(text)}\Z"
            for text in sorted(present, key=len, reverse=True)
        ]
        # Stand-ins match first, and stay as they are.
        pattern = re.compile("|".join([_STAND_IN.pattern, *patterns]))

        def hide(text: str) -> str:
            return pattern.sub(lambda match: self._by_text.get(match[0], match[0]), text)

        return _map_strings(value, hide) if present else value

    def _hide(self, text: object, encoded: bool) -> object:
        if not text:
            return text
        value = str(text).encode(errors="replace")
        if encoded:
            with contextlib.suppress(ValueError):
                value = base64.b64decode(value, validate=True)
        if _STAND_IN.fullmatch(value.decode(errors="replace")):
            return text
        stand_in = self._by_value.setdefault(value, f"{self._prefix}{len(self._by_value) + 1}")
        self.add(value, stand_in)
        return _in_base64(value, stand_in)[1] if encoded else stand_in


def _is_copy(annotation: str, text: str | None) -> bool:
    names_only = annotation == MANAGED_FIELDS
    return bool(text and not names_only and _HOLDS_DATA.search(f"{annotation} {text}"))


def _in_base64(value: bytes, stand_in: str) -> tuple[str, str]:
    return base64.b64encode(value).decode(), base64.b64encode(stand_in.encode()).decode()


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _map_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
