"""What a YAML scalar is to kubectl, whose parser agrees with no version of the specification."""

import base64
import math
import re

Scalar = str | int | float | bool | None

_STANDARD_TAG = "tag:yaml.org,2002:"
_MEANINGS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "yes", "true", "on"), True),
    **dict.fromkeys(("n", "no", "false", "off"), False),
    **dict.fromkeys(("", "~", "null"), None),
}
_WORDS = {
    spelling: meaning
    for word, meaning in _MEANINGS.items()
    for spelling in (word, word.capitalize(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_MAY_BE_NUMBER = re.compile(r"[-+0-9]|\.[0-9]")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_PREFIXED = re.compile(r"[-+]?0(x[0-9a-f]+|o[0-7]+|b[01]+)", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def resolve(text: str, tag: str | None, *, plain: bool) -> Scalar:
    """`plain` means unquoted. Raises ValueError, which never quotes the text: it may be secret."""
    named = (tag or "").removeprefix(_STANDARD_TAG)
    if named == "binary":
        return base64.b64decode(text).decode(errors="replace")
    if named not in ("int", "float", "bool", "null") and (tag or not plain):
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("JSON has no infinity and no NaN: put the value in quotes")
    if text in _WORDS:
        return _WORDS[text]
    return _number(text) if _MAY_BE_NUMBER.match(text) else text


def whole_if_it_is(number: float) -> int | float:
    """`replicas: 2.0` reaches the API server as 2."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _number(text: str) -> Scalar:
    """The text itself if it is none, as a date or `1:30` is not."""
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits) and _has_64_bits(number := int(digits, 8)):
        return number
    if _PREFIXED.fullmatch(digits) and _has_64_bits(number := int(digits, 0)):
        return number
    if _INTEGER.fullmatch(digits) and abs(int(digits)) < 2**63:
        return int(digits)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return whole_if_it_is(float(digits))
    return text


def _has_64_bits(number: int) -> bool:
    return -(2**63) <= number < 2**64
