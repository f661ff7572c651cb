"""Splits a file's text into documents, and turns each into the JSON that kubectl would send."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from oarlock_cli.plan.reading import scalars

MOST_BYTES = 32 << 20
"""Of all the input, with what its aliases stand for: a few lines of them can stand for billions."""

_BYTES_PER_VALUE = 8
"""What a value counts for beside its text."""
_DEEPEST = 100
_TOO_DEEP = f"it has over {_DEEPEST} levels"
SEPARATOR = re.compile(r"^---[^\S\n]*(?:#.*)?\n", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_ADVICE = {
    r"^ *\t": "indent with spaces, not tabs",
    r"\{\{": "render a chart with `helm template` first",
    "\xa0": "replace the no-break space",
    "^```": "take out the Markdown fence",
    r"^\s+---\s*$": "`---` must begin its line",
    r"^(\$ |cat |kubectl |EOF\s*$)": "take out the shell's command",
}


class Document(NamedTuple):
    value: Any
    number: int
    """Among the file's documents that are not empty, from 1."""
    line: int
    warnings: tuple[str, ...] = ()


class Malformed(Exception):
    """Its message begins with the document and the line, and never quotes a value."""

    def __init__(self, number: int, line: int, cause: str) -> None:
        super().__init__(f"document {number}, line {line}: {cause}")


class Allowance:
    """How many bytes the input may have, and how many of them are left."""

    def __init__(self, most: int = MOST_BYTES) -> None:
        self.most = self.left = most


def documents(text: str, allowance: Allowance) -> Iterator[Document]:
    """Those that are not empty."""
    number = first_line = 1
    for part in SEPARATOR.split(text.removesuffix("\n") + "\n"):
        found = _json_stream(part, number, first_line) or _yaml(part, number, first_line, allowance)
        for document in found:
            if _is_too_deep(document.value):
                raise Malformed(document.number, document.line, _TOO_DEEP)
            yield document
        number += len(found)
        first_line += part.count("\n") + 1


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        maps = [inner for each in level if isinstance(each, dict) for inner in each.values()]
        level = maps + [item for each in level if isinstance(each, list) for item in each]
    return bool(level)


def _json_stream(text: str, number: int, first_line: int) -> list[Document]:
    """Nothing if the text is not JSON. YAML that begins with a brace is not."""
    if not text.lstrip().startswith("{"):
        return []
    decoder = json.JSONDecoder(parse_float=lambda digits: scalars.whole_if_it_is(float(digits)))
    found: list[Document] = []
    position, line = 0, first_line
    while (start := _after_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            if not found or text[start] == "#" or not isinstance(error, json.JSONDecodeError):
                return []
            at = first_line + error.lineno - 1
            raise Malformed(number + len(found), at, f"not JSON: {error.msg}") from None
        if value is not None:
            found.append(Document(value, number + len(found), line))
        line += text.count("\n", start, position)
    return found


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _yaml(text: str, number: int, first_line: int, allowance: Allowance) -> list[Document]:
    builder = _Builder(text, first_line, allowance)
    try:
        return builder.document(number)
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line if error.problem_mark else 0
        cause = f"{error.problem}{_likely_cause(text, row)}"
        raise Malformed(number, first_line + row, cause) from None
    except yaml.reader.ReaderError as error:
        row = text.encode().count(b"\n", 0, error.position)
        raise Malformed(number, first_line + row, error.reason) from None
    except ValueError as error:
        cause = f"{error}{_likely_cause(text, builder.line - first_line)}"
        raise Malformed(number, builder.line, cause) from None


def _likely_cause(text: str, row: int) -> str:
    """The parser may notice a fault only in the line after it."""
    lines = "\n".join(text.split("\n")[max(row - 1, 0) : row + 1])
    advice = (words for sign, words in _ADVICE.items() if re.search(sign, lines, re.MULTILINE))
    return next((f"; {words}" for words in advice), "")


class _Builder:
    """Builds on the parser's events, since PyYAML's loader treats anchors and keys otherwise."""

    def __init__(self, text: str, first_line: int, allowance: Allowance) -> None:
        self._allowance = allowance
        self.line = self._first_line = first_line
        self._events = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str | None, tuple[Any, int]] = {}
        """Each one's value, and its size."""
        self._size = 0
        """Of all the values so far, in bytes."""
        self._warnings: list[str] = []

    def document(self, number: int) -> list[Document]:
        self._next()
        if not self._document_begins():
            return []
        event, line = self._next(), self.line
        value = self._value(event, 0)
        self._next()
        if self._document_begins():
            raise ValueError("documents must be separated by a line of `---`, ended by LF or CRLF")
        return [] if value is None else [Document(value, number, line, tuple(self._warnings))]

    def _document_begins(self) -> bool:
        return isinstance(self._next(), yaml.DocumentStartEvent)

    def _next(self) -> Any:
        event: Any = next(self._events)
        self.line = self._first_line + event.start_mark.line
        return event

    def _value(self, event: Any, depth: int) -> Any:
        if depth > _DEEPEST:
            raise ValueError(_TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ValueError("an alias names no anchor that is earlier in this document")
            value, size = self._anchors[event.anchor]
            self._size += size
            self._allowance.left -= size
            if self._allowance.left < 0:
                most = self._allowance.most >> 20
                raise ValueError(f"with its aliases, the input is over {most} MiB")
            return value
        size_before = self._size
        self._size += _BYTES_PER_VALUE
        if isinstance(event, yaml.MappingStartEvent):
            value = self._map(depth + 1)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = scalars.resolve(event.value, event.tag, plain=not event.style)
            self._size += len(event.value)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := self._next(), end):
            yield event

    def _map(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        written = set()
        for event in self._until(yaml.MappingEndEvent):
            key, line = _as_key(self._value(event, depth)), self.line
            value = self._value(self._next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                result |= _merged(value)
                continue
            if key in written:
                self._warnings.append(f"line {line} repeats the key {key}, and the last one counts")
            written.add(key)
            result[key] = value
        return result


def _as_key(value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        raise ValueError("a key must be text")
    return value if isinstance(value, str) else json.dumps(value)


def _merged(value: Any) -> dict[str, Any]:
    maps = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in maps):
        raise ValueError("`<<` takes a map, or a list of maps")
    return {key: inner for each in reversed(maps) for key, inner in each.items()}
