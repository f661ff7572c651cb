"""Go's `printf`. A verb that does not fit is no error, but prints as `%!d(string=x)`."""

import math
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run, check_length
from oarlock_observer.templates.values.kinds import NilPointer, is_int, to_bytes
from oarlock_observer.templates.values.printing import (
    composite_text,
    float_text,
    quoted,
    to_text,
    type_name,
)
from oarlock_observer.templates.values.times import Time

_DIRECTIVE = re.compile(
    r"""% (?P<flags>[-+\#0 ]*) (?P<width>\*|[0-9]*) (?:\.(?P<precision>\*|[0-9]*))?
        (?:\[(?P<index>[0-9]{1,9})\])? (?P<verb>.?)""",
    re.VERBOSE | re.DOTALL,
)
_BASE_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X"}


@dataclass(frozen=True)
class _Spec:
    verb: str
    flags: str
    width: int
    precision: int | None

    def pad(self, text: str) -> str:
        if "-" in self.flags:
            return text.ljust(self.width)
        return text.rjust(self.width, "0" if "0" in self.flags else " ")

    def sign(self, *, negative: bool) -> str:
        if negative:
            return "-"
        return "+" if "+" in self.flags else " " if " " in self.flags else ""

    def without(self, flag: str) -> "_Spec":
        return replace(self, flags=self.flags.replace(flag, ""))

    @property
    def fills_with_zeros(self) -> bool:
        return "0" in self.flags and "-" not in self.flags


class _Printer:
    def __init__(self, run: Run, values: tuple[Any, ...]) -> None:
        self._run = run
        self._values = values
        self._next = 0
        self._is_reordered = False

    def format(self, layout: str) -> str:
        text = _DIRECTIVE.sub(self._directive, layout)
        if self._is_reordered or self._next >= len(self._values):
            return text
        extra = (_described(value, to_text(value)) for value in self._values[self._next :])
        return f"{text}%!(EXTRA {', '.join(extra)})"

    def _directive(self, found: re.Match[str]) -> str:
        self._run.spend(1)
        verb, width = found["verb"], self._size(found["width"])
        precision = None if found["precision"] is None else self._size(found["precision"])
        if verb in ("", "%"):
            return verb or "%!(NOVERB)"
        if verb in "*[":
            raise TemplateError("an index is supported only right before its verb, as in %[1]d")
        if found["index"]:
            self._is_reordered = True
            if not 1 <= int(found["index"]) <= len(self._values):
                return f"%!{verb}(BADINDEX)"
            self._next = int(found["index"]) - 1
        if self._next >= len(self._values):
            return f"%!{verb}(MISSING)"
        if precision is not None and precision < 0:
            raise TemplateError("a precision cannot be negative")
        return self._value(_Spec(verb, found["flags"] + "-" * (width < 0), abs(width), precision))

    def _size(self, text: str) -> int:
        if text != "*":
            size = int(text[:9] or 0)
        elif self._next < len(self._values) and is_int(size := self._values[self._next]):
            self._next += 1
        else:
            raise TemplateError("a * needs an integer")
        check_length(abs(size))
        return size

    def _value(self, spec: _Spec) -> str:
        value = self._values[self._next]
        self._next += 1
        self._run.spend_on(value)  # With an index, one value can be used many times.
        if spec.verb == "T":
            return self._scalar(replace(spec, verb="s"), type_name(value))
        if value is None and spec.verb != "v":
            return f"%!{spec.verb}(<nil>)"
        if spec.verb != "v":
            return composite_text(value, partial(self._scalar, spec))
        if "#" in spec.flags:
            raise TemplateError("%#v is not supported; use toJson")
        scalar = partial(self._scalar, spec.without("+"))
        return composite_text(value, scalar, names="+" in spec.flags)

    def _scalar(self, spec: _Spec, value: Any) -> str:
        text = _scalar(spec, value)
        if text is None:
            text = f"%!{spec.verb}({_described(value, _scalar(replace(spec, verb='v'), value))})"
        self._run.spend_on(text)  # A width applies to each item of a list.
        return text


def _described(value: object, text: str | None) -> str:
    return "<nil>" if value is None else f"{type_name(value)}={text}"


def _scalar(spec: _Spec, value: Any) -> str | None:
    """`None` if the verb does not fit the value."""
    if value is None:
        return "<nil>"
    if isinstance(value, bool):
        return spec.pad(to_text(value)) if spec.verb in "tv" else None
    if isinstance(value, float):
        if spec.verb in "bxX":
            raise TemplateError(f"%{spec.verb} of a float is not supported")
        return _float(spec, value) if spec.verb in "veEfFgG" else None
    # A duration or a month is its name to the verbs for strings, and a number to the rest.
    if type(value) is int or (isinstance(value, int) and spec.verb not in "vsqxX"):
        return _integer(spec, value)
    if isinstance(value, str | int | Time | NilPointer) and spec.verb in "vsqxX":
        return _string(spec, to_text(value))
    return None


def _string(spec: _Spec, text: str) -> str:
    if spec.verb in "xX":
        data, prefix = to_bytes(text)[: spec.precision], "0x" * ("#" in spec.flags)
        digits = data.hex(" ").replace(" ", " " + prefix) if " " in spec.flags else data.hex()
        digits = digits and prefix + digits
        return spec.pad(digits if spec.verb == "x" else digits.upper())
    text = text[: spec.precision]
    if spec.verb != "q":
        return spec.pad(text)
    if "#" in spec.flags and not re.search("[`\0-\b\n-\x1f\x7f\ufeff\udc80-\udcff]", text):
        return spec.pad(f"`{text}`")
    return spec.pad(quoted(text, ascii_only="+" in spec.flags))


def _integer(spec: _Spec, number: int) -> str | None:
    if spec.verb in "cq":
        char = chr(number) if 0 <= number < 0xD800 or 0xE000 <= number <= 0x10FFFF else "\ufffd"
        ascii_only = "+" in spec.flags
        return spec.pad(char if spec.verb == "c" else quoted(char, "'", ascii_only=ascii_only))
    if spec.verb == "U":
        return spec.without("0").pad(f"U+{number % 2**64:0{max(spec.precision or 0, 4)}X}")
    if spec.verb not in "vdboxX":
        return None
    if number == 0 and spec.precision == 0:
        return " " * spec.width
    sign = spec.sign(negative=number < 0)
    digits = format(abs(number), spec.verb.replace("v", "d"))
    if spec.precision is not None:
        digits = digits.zfill(spec.precision)
    elif spec.fills_with_zeros:
        digits = digits.zfill(spec.width - len(sign))
    if "#" in spec.flags and not (spec.verb == "o" and digits[0] == "0"):
        digits = _BASE_PREFIXES.get(spec.verb, "") + digits
    return spec.without("0").pad(sign + digits)


def _float(spec: _Spec, number: float) -> str:
    if not math.isfinite(number):
        return spec.without("0").pad(float_text(number))
    verb, sign = spec.verb.replace("v", "g"), spec.sign(negative=math.copysign(1, number) < 0)
    if verb in "gG" and spec.precision is None:
        digits = float_text(abs(number)).replace("e", "E" if verb == "G" else "e")
    else:
        digits = format(abs(number), f".{6 if spec.precision is None else spec.precision}{verb}")
    if spec.fills_with_zeros:
        digits = digits.zfill(spec.width - len(sign))
    return spec.pad(sign + digits)


FUNCTIONS = {
    "printf": Function(
        lambda run, layout, *values: _Printer(run, values).format(layout),
        str,
        rest=object,
        needs_run=True,
    )
}
