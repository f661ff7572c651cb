"""The values of Go's literals."""

import math
import re

from oarlock_observer.templates.errors import TemplateSyntaxError
from oarlock_observer.templates.syntax.lexer import Token
from oarlock_observer.templates.values.kinds import from_bytes, is_stray_byte, to_bytes
from oarlock_observer.templates.values.numbers import parse_float, parse_int
from oarlock_observer.templates.values.printing import ESCAPES

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)")
_UNESCAPED = {letter: char for char, letter in ESCAPES.items()}


def literal_value(token: Token) -> int | float | str:
    if token.kind == "number":
        return _number(token)
    if token.text[0] == "`":
        return token.text[1:-1].replace("\r", "")
    text = _ESCAPE.sub(lambda found: _unescape(found[1], token), token.text[1:-1])
    if token.kind == "string":
        return from_bytes(to_bytes(text))
    if len(text) != 1:
        reason = "single quotes hold one character; put a string in double quotes or backquotes"
        raise TemplateSyntaxError(reason, token.line)
    return to_bytes(text)[0] if is_stray_byte(text) else ord(text)


def _unescape(escape: str, token: Token) -> str:
    if escape in _UNESCAPED or escape == token.text[0]:
        return _UNESCAPED.get(escape, escape)
    if len(escape) == 3:
        return from_bytes(bytes([int(escape[1:], 16) if escape[0] == "x" else int(escape, 8)]))
    if len(escape) > 3 and (code := int(escape[1:], 16)) <= 0x10FFFF and code >> 11 != 0x1B:
        return chr(code)  # The surrogates, D800 to DFFF, are no characters.
    reason = f"\\{escape} is not an escape; double the backslash, or use backquotes"
    raise TemplateSyntaxError(reason, token.line)


def _number(token: Token) -> int | float:
    if (whole := parse_int(token.text)) is not None:
        return whole
    number = parse_float(token.text)
    if number is not None and math.isfinite(number) and re.search("[.eEpP]", token.text):
        return number
    if token.text.endswith("i"):
        raise TemplateSyntaxError("complex numbers are not supported", token.line)
    raise TemplateSyntaxError("a number is malformed, or too large for 64 bits", token.line)
