"""How Python's values stand for Go's.

`bool`, `int`, `float`, `str`, `list` and `dict` are themselves, and `None` is the lack of a value,
as for a key that a map does not have. The classes here cover what Python has no type for.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")


class StringMap(dict[str, str]):
    """A `map[string]string`, such as labels. `index` gives "" for a key that it lacks."""


class OwnDict(dict[str, Any]):
    """A map that the template made, and so may change."""


@dataclass(frozen=True)
class NilPointer:
    """A pointer that is not set. It is false, has no fields, and is null in JSON."""

    text: str = "<nil>"

    def __bool__(self) -> bool:
        return False


# These two are empty like any other, but are null in JSON.
NIL_MAP = StringMap()
NIL_LIST: list[Any] = []


def is_nil(value: object) -> bool:
    return value is None or value is NIL_MAP or value is NIL_LIST or type(value) is NilPointer


def is_int(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def int64(number: int) -> int:
    """Wrap around as Go does, which also keeps numbers from growing without bound."""
    return (number + 2**63) % 2**64 - 2**63


def to_bytes(text: str) -> bytes:
    """Go measures and cuts strings in bytes."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()


def from_bytes(data: bytes) -> str:
    """A byte that is not UTF-8, as from a character that was cut, is kept as a surrogate."""
    return data.decode(errors="surrogateescape")


def is_stray_byte(char: str) -> bool:
    return "\udc80" <= char <= "\udcff"


def map_characters(text: str, convert: Callable[[str], str]) -> str:
    """Call `convert` once for each distinct character, so that a long text is quick."""
    return text.translate({ord(char): convert(char) for char in set(text)})


def valid_text(text: str) -> str:
    """Put U+FFFD for each byte that is not UTF-8, as Go's JSON does."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", from_bytes(to_bytes(text)))
