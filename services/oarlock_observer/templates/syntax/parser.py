"""From tokens to a tree. Functions and variables are resolved here, so their faults come early."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from oarlock_observer.templates.errors import TemplateError, TemplateSyntaxError
from oarlock_observer.templates.functions.table import FUNCTIONS, why_unknown
from oarlock_observer.templates.limits import MAX_DEPTH, MAX_SOURCE
from oarlock_observer.templates.syntax import tree
from oarlock_observer.templates.syntax.lexer import Token, tokenize
from oarlock_observer.templates.syntax.literals import literal_value

_CONSTANTS = {"true": True, "false": False, "nil": None}
_UNSUPPORTED = ("define", "template", "block")
_KEYWORDS = ("if", "else", "end", "with", "range", "break", "continue", *_UNSUPPORTED)


def parse(source: str) -> tree.Body:
    if len(source) > MAX_SOURCE:
        raise TemplateSyntaxError(f"a template may have at most {MAX_SOURCE:,} characters")
    return _Parser(tokenize(source)).template()


def _checked(node: tree.Expression, arguments: int, line: int) -> tree.Expression:
    """Refuse a call that would fail for every record."""
    if not isinstance(node, tree.Call):
        return node
    if fault := node.function.count_fault(node.name, arguments):
        raise TemplateSyntaxError(fault, line)
    match node.arguments:
        case (tree.Constant(str(first)), *_) if node.function.check_first:
            try:
                node.function.check_first(first)
            except TemplateError as error:
                raise TemplateSyntaxError(f"{node.name}: {error.reason}", line) from None
    return node


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens[::-1]
        self._variables = ChainMap({"$": 0})
        self._last_slot = 0
        self._depth = 0

    def template(self) -> tree.Body:
        body = self._body(in_loop=False)
        if self._peek().kind != "end":
            raise self._fault(f"{{{{{self._peek().text}}}}} has no if, with or range before it")
        return body

    def _body(self, *, in_loop: bool) -> tree.Body:
        """Up to the end of the text, or to the word of an `{{else}}` or an `{{end}}`."""
        nodes: list[tree.Node] = []
        while self._peek().kind != "end":
            token = self._tokens.pop()
            if token.kind == "text":
                nodes.append(token.text)
            elif self._peek().text in ("else", "end"):
                break
            else:
                nodes.append(self._action(in_loop=in_loop))
        return tuple(nodes)

    def _action(self, *, in_loop: bool) -> tree.Node:
        word = self._peek().text
        if word in _UNSUPPORTED:
            raise self._fault(f"{{{{{word}}}}} is not supported; use a YAML anchor to share a text")
        if word in ("if", "with", "range"):
            with self._deeper(), self._scope():
                keyword = self._tokens.pop()
                block = self._range if word == "range" else self._choice
                return block(keyword, in_loop=in_loop)
        if word in ("break", "continue"):
            if not in_loop:
                raise self._fault(f"{{{{{word}}}}} is outside a range")
            self._tokens.pop()
            self._expect("close")
            return tree.Jump(ends_loop=word == "break")
        return self._pipeline("close")

    def _choice(self, keyword: Token, *, in_loop: bool) -> tree.Choice:
        branches = []
        while True:
            branches.append((self._pipeline("close"), self._inner_body(in_loop=in_loop)))
            if self._peek().text != "else" or self._peek(1).text != keyword.text:
                break
            del self._tokens[-2:]
        otherwise = self._ending(keyword, in_loop=in_loop)
        return tree.Choice(tuple(branches), otherwise, sets_dot=keyword.text == "with")

    def _range(self, keyword: Token, *, in_loop: bool) -> tree.Range:
        over = self._pipeline("close", in_range=True)
        body = self._inner_body(in_loop=True)
        return tree.Range(over, body, self._ending(keyword, in_loop=in_loop))

    def _inner_body(self, *, in_loop: bool) -> tree.Body:
        with self._scope():
            return self._body(in_loop=in_loop)

    def _ending(self, keyword: Token, *, in_loop: bool) -> tree.Body:
        """Read a block's `{{end}}`, and return the body of any `{{else}}` before it."""
        otherwise: tree.Body = ()
        if self._peek().text == "else":
            self._tokens.pop()
            self._expect("close")
            otherwise = self._inner_body(in_loop=in_loop)
        if self._peek().kind == "end":
            raise TemplateSyntaxError(f"{{{{{keyword.text}}}}} has no {{{{end}}}}", keyword.line)
        if self._peek().text != "end":
            raise self._unexpected()
        self._tokens.pop()
        self._expect("close")
        return otherwise

    def _pipeline(self, closer: str, *, in_range: bool = False) -> tree.Pipeline:
        line = self._peek().line
        targets, declares = self._targets(in_range=in_range)
        first = self._command(piped=False)
        stages = []
        while self._peek().kind == "|":
            self._tokens.pop()
            if self._peek().kind == closer:
                break  # Go lets a pipeline end in a bar.
            stage = self._command(piped=True)
            assert isinstance(stage, tree.Call | tree.Fields)
            stages.append(stage)
        self._expect(closer)
        slots = tuple(map(self._declare if declares else self._slot, targets))
        return tree.Pipeline(first, tuple(stages), slots, line)

    def _targets(self, *, in_range: bool) -> tuple[list[Token], bool]:
        """The variables before a `:=` or an `=`, and whether it is the first of those."""
        shapes = [["variable"], ["variable", ",", "variable"]] if in_range else [["variable"]]
        for shape in shapes:
            *before, sign = (self._peek(ahead).kind for ahead in range(len(shape) + 1))
            if before == shape and sign in (":=", "="):
                return [self._tokens.pop() for _ in range(len(shape) + 1)][::2], sign == ":="
        return [], False

    def _command(self, *, piped: bool) -> tree.Expression:
        line = self._peek().line
        head = self._operand()
        arguments = []
        while self._peek().kind not in ("|", ")", "close"):
            if not self._peek().spaced:
                raise self._unexpected()
            arguments.append(_checked(self._operand(), 0, line))
        if isinstance(head, tree.Call | tree.Fields):
            head = replace(head, arguments=tuple(arguments))
        elif arguments or piped:
            raise TemplateSyntaxError("only a function or a method takes arguments", line)
        elif head == tree.Constant(None):
            raise TemplateSyntaxError("nil can only be an argument", line)
        return _checked(head, len(arguments) + piped, line)

    def _operand(self) -> tree.Expression:
        first = self._peek()
        names = [self._tokens.pop().text[1:]] if first.kind == "field" else []
        start = tree.Dot() if names else self._term()
        while self._peek().kind == "field" and not self._peek().spaced:
            if first.kind == "." or isinstance(start, tree.Constant):
                raise self._unexpected()
            names.append(self._tokens.pop().text[1:])
        return tree.Fields(_checked(start, 0, first.line), tuple(names)) if names else start

    def _term(self) -> tree.Expression:
        token = self._peek()
        if token.kind in ("close", ")", "|"):
            raise self._fault(f"a value is missing before {token.text.strip()}")
        if token.kind in (":=", "=", ",") or token.text in _KEYWORDS:
            raise self._unexpected()
        self._tokens.pop()
        if token.kind == ".":
            return tree.Dot()
        if token.kind == "variable":
            return tree.Variable(self._slot(token))
        if token.kind == "(":
            with self._deeper():
                return self._pipeline(")")
        if token.kind != "word":
            return tree.Constant(literal_value(token))
        if token.text in _CONSTANTS:
            return tree.Constant(_CONSTANTS[token.text])
        if token.text not in FUNCTIONS:
            raise TemplateSyntaxError(why_unknown(token.text), token.line)
        return tree.Call(token.text, FUNCTIONS[token.text])

    def _declare(self, variable: Token) -> int:
        self._last_slot += 1
        self._variables[variable.text] = self._last_slot
        return self._last_slot

    def _slot(self, variable: Token) -> int:
        if variable.text not in self._variables:
            raise TemplateSyntaxError(f"{variable.text} is not declared here", variable.line)
        return self._variables[variable.text]

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self._variables = self._variables.new_child()
        yield
        self._variables = self._variables.parents

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._fault(f"the template is nested more than {MAX_DEPTH} levels deep")
        yield
        self._depth -= 1

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[max(len(self._tokens) - 1 - ahead, 0)]

    def _expect(self, kind: str) -> None:
        if self._peek().kind != kind:
            raise self._fault("( has no )") if kind == ")" else self._unexpected()
        self._tokens.pop()

    def _unexpected(self) -> TemplateSyntaxError:
        token = self._peek()
        is_literal = token.kind in ("string", "character", "number")
        return self._fault(f"unexpected {token.kind if is_literal else repr(token.text)}")

    def _fault(self, reason: str) -> TemplateSyntaxError:
        return TemplateSyntaxError(reason, self._peek().line)
