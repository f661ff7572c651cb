"""Splitting a template into text and the tokens of its actions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from oarlock_observer.templates.errors import TemplateSyntaxError

_SPACE = " \t\r\n"
_OPEN = re.compile(r"\{\{(?P<trim>-[ \t\r\n])?(?P<comment>/\*)?")
_CLOSE = re.compile(r"(?:[ \t\r\n]-)?\}\}")
_TOKEN = re.compile(
    r"""(?P<close>     [ \t\r\n]++-\}\} | \}\} )
      | (?P<space>     [ \t\r\n]+ )
      | (?P<string>    "(?:[^"\\\n]|\\.)*+" | `[^`]*` )
      | (?P<character> '(?:[^'\\\n]|\\.)*+' )
      | (?P<number>    [-+]?0[xX](?:[pP][-+]|[\w.])* | [-+]?\.?[0-9](?:[eE][-+]|[\w.])* )
      | (?P<field>     \.\w+ )
      | (?P<variable>  \$\w* )
      | (?P<word>      \w+ )
      | (?P<mark>      := | [.=|(),] )""",
    re.VERBOSE,
)
_AFTER_NAME = re.compile(r"[ \t\r\n.,|:()]|\}\}|\Z")


class Token(NamedTuple):
    kind: str
    """A group of `_TOKEN`, a mark itself, or `text`, `open` or `end`."""
    text: str
    line: int
    spaced: bool = False
    """Whether white space comes before it."""


def tokenize(source: str) -> list[Token]:
    """Comments are dropped, and trim markers are applied."""
    return list(_Lexer(source).tokens())


class _Lexer:
    def __init__(self, source: str) -> None:
        self._source = source
        self._position = 0
        self._line = 1

    def tokens(self) -> Iterator[Token]:
        trim_start = False
        while True:
            opening = _OPEN.search(self._source, self._position)
            text = self._take(opening.start() if opening else len(self._source))
            if trim_start:
                text = text.lstrip(_SPACE)
            if opening and opening["trim"]:
                text = text.rstrip(_SPACE)
            if text:
                yield Token("text", text, self._line)
            if not opening:
                yield Token("end", "", self._line)
                return
            if opening["comment"]:
                closing = self._skip_comment(opening.end())
            else:
                action = list(self._action(opening.end()))
                closing = action[-1].text
                yield from action
            trim_start = "-" in closing

    def _take(self, end: int) -> str:
        text = self._source[self._position : end]
        self._position = end
        self._line += text.count("\n")
        return text

    def _skip_comment(self, start: int) -> str:
        end = self._source.find("*/", start)
        if end < 0 or not (closing := _CLOSE.match(self._source, end + 2)):
            raise TemplateSyntaxError("a comment must end with */}} or */ -}}", self._line)
        self._take(closing.end())
        return closing[0]

    def _action(self, start: int) -> Iterator[Token]:
        first_line, spaced = self._line, False
        yield Token("open", self._take(start), first_line)
        while found := _TOKEN.match(self._source, self._position):
            kind, line = found[0] if found.lastgroup == "mark" else str(found.lastgroup), self._line
            text = self._take(found.end())
            if kind != "space":
                yield Token(kind, text, line, spaced)
            if kind == "close":
                return
            is_name = kind in ("field", "variable", "word", ".")
            if is_name and not _AFTER_NAME.match(self._source, self._position):
                raise self._stray_character(first_line, after_field=kind == "field")
            spaced = kind == "space"
        raise self._stray_character(first_line, after_field=False)

    def _stray_character(self, first_line: int, *, after_field: bool) -> TemplateSyntaxError:
        char = self._source[self._position : self._position + 1]
        if not char or (char == "}" and "}}" not in self._source[self._position :]):
            return TemplateSyntaxError("{{ has no }}", first_line)
        if char in "\"'`" and not _TOKEN.match(self._source, self._position):
            return TemplateSyntaxError(f"a string has no closing {char}", self._line)
        reason = f"unexpected {char!r} in an action"
        if after_field and char in "-/[":
            reason += '; for a key that is not a plain word, write: index .Labels "the-key"'
        elif self._source.startswith("/*", self._position):
            reason += "; a comment starts with {{/* or {{- /*"
        return TemplateSyntaxError(reason, self._line)
