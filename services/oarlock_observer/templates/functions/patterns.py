"""Sprig's functions for regular expressions. RE2 has Go's syntax, and searches in linear time."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import re2

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run
from oarlock_observer.templates.values.kinds import NIL_LIST, from_bytes, to_bytes

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 1024 * 1024
_MAX_PATTERN = 8192
_SEARCH_WORK_PER_STEP = 2048
"""At worst, a search runs each of a pattern's instructions for each byte."""
_REFERENCE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)\})")
_QUOTED = {ord(char): "\\" + char for char in "\\.+*?()|[]{}^$"}
_CHARACTER_START = re.compile(rb"[^\x80-\xbf]|\Z")


@lru_cache(maxsize=64)
def _compile(pattern: str) -> Any:
    if len(pattern) > _MAX_PATTERN:
        raise TemplateError(f"a regular expression may have at most {_MAX_PATTERN:,} characters")
    try:
        return re2.compile(to_bytes(pattern), _OPTIONS)
    except re2.error as error:
        reason = from_bytes(error.args[0]).partition(":")[0]
        raise TemplateError(f"the regular expression is not valid: {reason}") from None


def _matches(run: Run, pattern: str, data: bytes) -> Iterator[Any]:
    """Unlike Python, Go skips an empty match that is right after another match."""
    compiled = _compile(pattern)
    size = compiled.programsize
    run.spend(size // 8)
    position, last_end = 0, -1
    while position <= len(data):
        run.spend(2 + compiled.groups + size * (len(data) - position) // _SEARCH_WORK_PER_STEP)
        if not (found := compiled.search(data, position)):
            return
        start, end = found.span()
        if end > last_end:
            yield found
        last_end = position = end
        if start == end:
            following = _CHARACTER_START.search(data, end + 1)
            position = max(following.start() if following else 0, end + 1)


def _find_all(run: Run, pattern: str, text: str, limit: int) -> list[str]:
    matches = islice(_matches(run, pattern, to_bytes(text)), limit if limit >= 0 else None)
    return [from_bytes(found[0]) for found in matches] or NIL_LIST


_find_first = partial(_find_all, limit=1)


def _replace(run: Run, pattern: str, text: str, replacement: str, *, expand: bool = True) -> str:
    data, parts, position = to_bytes(text), [], 0
    for found in _matches(run, pattern, data):
        run.spend_on(replacement)
        new = _REFERENCE.sub(partial(_group, run, found), replacement) if expand else replacement
        parts += [from_bytes(data[position : found.start()]), new]
        position = found.end()
    return "".join(parts) + from_bytes(data[position:])


def _group(run: Run, found: Any, reference: re.Match[str]) -> str:
    """`$1`, `${1}`, `$name` or `$$`. A group that the pattern does not have is empty."""
    name = reference[reference.lastindex or 0]
    if re.fullmatch(r"0|[1-9][0-9]{0,7}", name):
        number = int(name)
    else:
        number = found.re.groupindex.get(name.encode(), -1)
    text = from_bytes(found[number] or b"") if 0 <= number <= found.re.groups else ""
    run.spend(1)
    run.spend_on(text)
    return "$" if name == "$" else text


def _split(run: Run, pattern: str, text: str, limit: int) -> list[str]:
    """An empty match at either end splits nothing off."""
    if limit == 0:
        return NIL_LIST
    data, position = to_bytes(text), 0
    parts: list[bytes] = []
    for found in _matches(run, pattern, data):
        if len(parts) == limit - 1:
            break
        if found.end() > 0 and found.start() < len(data):
            parts.append(data[position : found.start()])
            position = found.end()
    return [from_bytes(part) for part in (*parts, data[position:])] if pattern or text else []


def _with_pattern(body: Callable[..., object], *further: type) -> Function:
    """A function whose first arguments are a pattern and a text."""
    return Function(body, str, str, *further, needs_run=True, check_first=_compile)


FUNCTIONS = {
    "regexMatch": _with_pattern(lambda *given: bool(_find_first(*given))),
    "regexFind": _with_pattern(lambda *given: "".join(_find_first(*given))),
    "regexFindAll": _with_pattern(_find_all, int),
    "regexReplaceAll": _with_pattern(_replace, str),
    "regexReplaceAllLiteral": _with_pattern(partial(_replace, expand=False), str),
    "regexSplit": _with_pattern(_split, int),
    "regexQuoteMeta": Function(lambda text: text.translate(_QUOTED), str),
}
