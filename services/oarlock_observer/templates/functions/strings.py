"""Sprig's functions for strings. Those that cut count bytes."""

import posixpath
import re
from collections.abc import Callable
from functools import partial

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run, check_length
from oarlock_observer.templates.values.kinds import StringMap, from_bytes, map_characters, to_bytes
from oarlock_observer.templates.values.printing import quoted, to_text

_WORD_START = re.compile(r"(?<![0-9A-Za-z_\x80-\U0010ffff]).|(?<=\s).")
_AFTER_SPACE = re.compile(r"(?<!\S)\S")
_CASE_BOUNDARY = re.compile(
    r"[-_\s] | (?<=[a-z0-9])(?=[A-Z]) | (?<=[A-Z])(?=[A-Z][a-z]) | (?<=[A-Za-z])(?=[0-9]++[a-z])",
    re.VERBOSE,
)


def _recase(text: str, convert: Callable[[str], str]) -> str:
    """Go changes one character for one, so it leaves a sharp s as it is."""
    if text.isascii():
        return convert(text)
    return map_characters(text, lambda char: convert(char) if len(convert(char)) == 1 else char)


def _recase_starts(run: Run, text: str, *, start: re.Pattern[str], to: Callable[[str], str]) -> str:
    run.spend(len(text) // 4)  # It takes a call for each word.
    return start.sub(lambda found: _recase(found[0], to), text)


def _camel_case(text: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_\s]", text))


def _trunc(size: int, text: str) -> str:
    return from_bytes(to_bytes(text)[:size] if size >= 0 else to_bytes(text)[size:])


def _substr(start: int, end: int, text: str) -> str:
    data = to_bytes(text)
    if start >= 0 and not 0 <= end <= len(data):
        end = len(data)
    if not max(start, 0) <= end <= len(data):
        raise TemplateError(f"{start} to {end} is out of range for a length of {len(data)}")
    return from_bytes(data[max(start, 0) : end])


def _abbrev(width: int, text: str) -> str:
    return _trunc(width - 3, text) + "..." if 4 <= width < len(to_bytes(text)) else text


def _repeat(count: int, text: str) -> str:
    if count < 0:
        raise TemplateError("the count cannot be negative")
    check_length(count * len(text))
    return text * count


def _replace(old: str, new: str, text: str) -> str:
    check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _indent(width: int, text: str) -> str:
    margin = _repeat(width, " ")
    return margin + _replace("\n", "\n" + margin, text)


def _wrap(run: Run, width: int, newline: str, text: str, *, cut_words: bool = True) -> str:
    data, width = to_bytes(text), max(width, 1)
    lines, start = [], 0
    while len(data) - start > width:
        run.spend(1)
        if data.startswith(b" ", start):
            start += 1
            continue
        space = data.rfind(b" ", start, start + width + 1)
        if space < 0 and not cut_words and (space := data.find(b" ", start)) < 0:
            break
        lines.append(data[start : space if space >= 0 else start + width])
        start += len(lines[-1]) + (space >= 0)
    return _join(newline or "\n", [from_bytes(line) for line in (*lines, data[start:])])


def _strings(values: object) -> list[str]:
    items = values if isinstance(values, list) else [values]
    return [to_text(item) for item in items if item is not None]


def _join(separator: str, values: object) -> str:
    parts = _strings(values)
    check_length(len(separator) * (len(parts) - 1))
    return separator.join(parts)


def _split(run: Run, separator: str, limit: int, text: str) -> list[str]:
    """Into at most `limit` parts, unless that is negative."""
    most = text.count(separator) + 1 if separator else len(text)
    count = most if limit < 0 else min(most, limit)
    run.spend(count)
    if count == 0:
        return []
    return (
        text.split(separator, count - 1) if separator else [*text[: count - 1], text[count - 1 :]]
    )


def _numbered(run: Run, separator: str, limit: int, text: str) -> StringMap:
    parts = _split(run, separator, limit, text)
    return StringMap({f"_{index}": part for index, part in enumerate(parts)})


def _each(write: Callable[[str], str]) -> Function:
    return Function(lambda *values: " ".join(map(write, _strings(list(values)))), rest=object)


def _trim_all(characters: str, text: str) -> str:
    """`strip` scans its whole argument for each character that it removes, so keep it short."""
    return text.strip("".join(set(characters) & set(text)))


def _base(path: str) -> str:
    return posixpath.basename(path.rstrip("/")) or path[:1] or "."


def _clean(path: str) -> str:
    return posixpath.normpath(path).replace("//", "/")


FUNCTIONS = {
    "upper": Function(lambda text: _recase(text, str.upper), str),
    "lower": Function(lambda text: _recase(text, str.lower), str),
    "title": Function(
        partial(_recase_starts, start=_WORD_START, to=str.title), str, needs_run=True
    ),
    "untitle": Function(
        partial(_recase_starts, start=_AFTER_SPACE, to=str.lower), str, needs_run=True
    ),
    "swapcase": Function(lambda text: _recase(text, str.swapcase), str),
    "snakecase": Function(lambda text: _CASE_BOUNDARY.sub("_", text).lower(), str),
    "kebabcase": Function(lambda text: _CASE_BOUNDARY.sub("-", text).lower(), str),
    "camelcase": Function(_camel_case, str),
    "initials": Function(lambda text: "".join(word[0] for word in text.split()), str),
    "trim": Function(str.strip, str),
    "trimAll": Function(_trim_all, str, str),
    "trimPrefix": Function(lambda prefix, text: text.removeprefix(prefix), str, str),
    "trimSuffix": Function(lambda suffix, text: text.removesuffix(suffix), str, str),
    "nospace": Function(lambda text: "".join(text.split()), str),
    "trunc": Function(_trunc, int, str),
    "substr": Function(_substr, int, int, str),
    "abbrev": Function(_abbrev, int, str),
    "repeat": Function(_repeat, int, str),
    "replace": Function(_replace, str, str, str),
    "indent": Function(_indent, int, str),
    "nindent": Function(lambda width, text: "\n" + _indent(width, text), int, str),
    "wrap": Function(
        lambda run, width, text: _wrap(run, width, "\n", text, cut_words=False),
        int,
        str,
        needs_run=True,
    ),
    "wrapWith": Function(_wrap, int, str, str, needs_run=True),
    "contains": Function(lambda part, text: part in text, str, str),
    "hasPrefix": Function(lambda prefix, text: text.startswith(prefix), str, str),
    "hasSuffix": Function(lambda suffix, text: text.endswith(suffix), str, str),
    "quote": _each(quoted),
    "squote": _each(lambda text: f"'{text}'"),
    "cat": _each(str),
    "plural": Function(lambda one, many, count: one if count == 1 else many, str, str, int),
    "toString": Function(to_text, object),
    "toStrings": Function(_strings, object),
    "join": Function(_join, str, object),
    "sortAlpha": Function(lambda values: sorted(_strings(values)), object),
    "splitList": Function(
        lambda run, by, text: _split(run, by, -1, text), str, str, needs_run=True
    ),
    "split": Function(lambda run, by, text: _numbered(run, by, -1, text), str, str, needs_run=True),
    "splitn": Function(_numbered, str, int, str, needs_run=True),
    "base": Function(_base, str),
    "dir": Function(lambda path: _clean(posixpath.dirname(path)), str),
    "clean": Function(_clean, str),
    "ext": Function(lambda path: "".join(re.findall(r"\.[^./]*+\Z", path)), str),
}
