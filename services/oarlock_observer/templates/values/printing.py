"""Go's default print forms."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.values.kinds import (
    NilPointer,
    StringMap,
    is_stray_byte,
    map_characters,
)
from oarlock_observer.templates.values.structs import Struct
from oarlock_observer.templates.values.times import Duration, Time

_TYPE_NAMES: dict[type, str] = {
    type(None): "<nil>",
    bool: "bool",
    Duration: "time.Duration",
    int: "int",
    float: "float64",
    str: "string",
    list: "[]interface {}",
    StringMap: "map[string]string",
    dict: "map[string]interface {}",
    Time: "time.Time",
    NilPointer: "nil pointer",
}
ESCAPES = dict(zip("\a\b\f\n\r\t\v\\", "abfnrtv\\", strict=True))


def type_name(value: object) -> str:
    if isinstance(value, Struct):
        return value.type.name
    return next((name for kind, name in _TYPE_NAMES.items() if isinstance(value, kind)), "unknown")


def action_text(value: object) -> str:
    """What `{{ value }}` writes."""
    if value is None:
        return "<no value>"
    return (isinstance(value, Struct) and _kubernetes_text(value)) or to_text(value)


def to_text(value: object) -> str:
    """What Go's `%v` writes."""
    return value if isinstance(value, str) else composite_text(value, _scalar_text)


def composite_text(value: object, scalar: Callable[[Any], str], *, names: bool = False) -> str:
    """Lay out lists, maps and structs, with `scalar` for all that they hold."""

    def text(item: object) -> str:
        if isinstance(item, list):
            return f"[{' '.join(map(text, item))}]"
        if isinstance(item, dict):
            return f"map[{' '.join(f'{scalar(key)}:{text(item[key])}' for key in sorted(item))}]"
        if isinstance(item, Struct):
            fields = (f"{name}:" * names + text(each) for name, each in item.values.items())
            return "{" + " ".join(fields) + "}"
        return scalar(item)

    return text(value)


def _scalar_text(value: object) -> str:
    if value is None:
        return "<nil>"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return float_text(value)
    if isinstance(value, NilPointer):
        return value.text
    if isinstance(value, str | int | Time):
        return str(value)
    raise TemplateError("a value of an unknown type cannot be printed")


def _kubernetes_text(struct: Struct) -> str:
    """What the type's own `String` method gives, or that of a type that it embeds, or ""."""
    if not struct.type.kubernetes:
        embedded = (_kubernetes_text(struct.values[name]) for name in struct.type.embedded)
        return next(filter(None, embedded), "")
    fields = "".join(
        f"{name}:{action_text(value).removeprefix('&' if isinstance(value, Struct) else '')},"
        for name, value in struct.values.items()
    )
    return f"&{struct.type.name.rpartition('.')[2]}{{{fields}}}"


def float_text(number: float, exponents: range = range(-4, 6)) -> str:
    """The fewest digits that give the number back. Outside `exponents` they get an `e`."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    digits = Decimal(repr(number)).normalize()
    if digits.adjusted() in exponents:
        return f"{digits:f}"
    return f"{digits.scaleb(-digits.adjusted()):f}e{digits.adjusted():+03}"


def quoted(text: str, quote: str = '"', *, ascii_only: bool = False) -> str:
    """As a literal of Go."""

    def escape(char: str) -> str:
        code = ord(char)
        if char == quote or char in ESCAPES:
            return "\\" + ESCAPES.get(char, char)
        if char.isprintable() and (char.isascii() or not ascii_only):
            return char
        if char.isascii() or is_stray_byte(char):
            return f"\\x{code & 0xFF:02x}"
        return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

    return quote + map_characters(text, escape) + quote
