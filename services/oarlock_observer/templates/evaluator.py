"""Rendering a parsed template."""

from collections.abc import Callable, Iterable
from typing import Any

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run, check_length
from oarlock_observer.templates.members import member
from oarlock_observer.templates.syntax import tree
from oarlock_observer.templates.values.kinds import NilPointer, is_int, valid_text
from oarlock_observer.templates.values.printing import action_text, type_name


class Evaluator:
    """For one rendering. Python's truth is Go's for every value that a template can hold."""

    def __init__(self, run: Run, escape: Callable[[str], str]) -> None:
        self._run = run
        self._escape = escape
        self._variables: dict[int, Any] = {}
        self._output: list[str] = []
        self._length = 0
        self._line = 1

    def render(self, body: tree.Body, dot: object) -> str:
        self._variables[0] = dot
        try:
            self._body(body, dot)
        except TemplateError as error:
            raise TemplateError(error.reason, self._line) from None
        except Exception as error:
            # One record must not stop the others, even through a fault in the engine.
            raise TemplateError(f"rendering failed: {type(error).__name__}", self._line) from error
        return valid_text("".join(self._output))

    def _body(self, body: tree.Body, dot: Any) -> tree.Jump | None:
        """Returns the `break` or `continue` that ended it."""
        for node in body:
            if isinstance(node, str):
                self._write(node)
            elif isinstance(node, tree.Pipeline):
                value = self._pipeline(node, dot)
                if not node.slots:
                    self._run.spend_on(value)
                    self._write(self._escape(action_text(value)))
            elif isinstance(node, tree.Jump):
                return node
            elif isinstance(node, tree.Range):
                if jump := self._range(node, dot):
                    return jump
            elif jump := self._choice(node, dot):
                return jump
        return None

    def _write(self, text: str) -> None:
        self._length += len(text)
        check_length(self._length)
        self._output.append(text)

    def _choice(self, node: tree.Choice, dot: Any) -> tree.Jump | None:
        for condition, body in node.branches:
            if value := self._pipeline(condition, dot):
                return self._body(body, value if node.sets_dot else dot)
        return self._body(node.otherwise, dot)

    def _range(self, node: tree.Range, dot: Any) -> tree.Jump | None:
        slots, is_empty = node.over.slots, True
        for key, item in self._items(self._pipeline(node.over, dot), with_keys=len(slots) == 2):
            is_empty = False
            self._run.spend(1)
            self._variables.update(zip(reversed(slots), (item, key), strict=False))
            jump = self._body(node.body, item)
            if jump and jump.ends_loop:
                break
        jump = self._body(node.otherwise, dot) if is_empty else None
        # In Go, a break in the `else` of a range ends that range, and not the one around it.
        return jump if jump and not jump.ends_loop else None

    def _items(self, value: Any, *, with_keys: bool) -> Iterable[tuple[Any, Any]]:
        if isinstance(value, dict):
            self._run.spend(len(value))
            return [(key, value[key]) for key in sorted(value)]
        if isinstance(value, list):
            return enumerate(value)
        if is_int(value) and not with_keys:
            return enumerate(range(value))
        if value is None:
            return ()
        raise TemplateError(f"range cannot go over {type_name(value)}")

    def _pipeline(self, node: tree.Pipeline, dot: Any) -> Any:
        self._line = node.line
        value = self._value(node.first, dot)
        for stage in node.stages:
            value = self._value(stage, dot, (value,))
        for slot in node.slots:
            self._variables[slot] = value
        return value

    def _value(self, node: tree.Expression, dot: Any, piped: tuple[Any, ...] = ()) -> Any:
        self._run.spend(1)
        if isinstance(node, tree.Fields):
            return self._fields(node, dot, piped)
        if isinstance(node, tree.Dot):
            return dot
        if isinstance(node, tree.Constant):
            return node.value
        if isinstance(node, tree.Call):
            return self._call(node, dot, piped)
        if isinstance(node, tree.Variable):
            return self._variables.get(node.slot)
        return self._pipeline(node, dot)

    def _fields(self, node: tree.Fields, dot: Any, piped: tuple[Any, ...]) -> Any:
        self._run.spend(len(node.names))
        value = self._value(node.start, dot)
        for name in node.names[:-1]:
            holder, value = value, member(self._run, value, name)
            if value is None and isinstance(holder, dict) and name in holder:
                value = NilPointer()  # A key that is missing has fields, but a null has none.
        if value is None:
            return None
        arguments = [self._value(argument, dot) for argument in node.arguments]
        return member(self._run, value, node.names[-1], [*arguments, *piped])

    def _call(self, node: tree.Call, dot: Any, piped: tuple[Any, ...]) -> Any:
        arguments = []
        for argument in node.arguments:
            arguments.append(value := self._value(argument, dot))
            if node.name == ("or" if value else "and"):
                return value  # It settles the result, so the rest are not evaluated.
        return node.function.call(node.name, self._run, [*arguments, *piped])
