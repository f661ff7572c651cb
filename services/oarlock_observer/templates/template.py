"""A template: parsed once, and rendered for each record."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.evaluator import Evaluator
from oarlock_observer.templates.functions.time_methods import methods_of
from oarlock_observer.templates.limits import Run
from oarlock_observer.templates.members import no_such_member
from oarlock_observer.templates.syntax.parser import parse
from oarlock_observer.templates.usage import Path, Usage
from oarlock_observer.templates.values.kinds import NilPointer
from oarlock_observer.templates.values.structs import Struct


class Template:
    """Raises `TemplateSyntaxError` for a text that can never be rendered."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_plain = "{{" not in text
        """Whether it has no action, and so renders as its own text."""
        self._body = () if self.is_plain else parse(text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def render(
        self, dot: object, *, now: datetime, escape: Callable[[str], str] | None = None
    ) -> str:
        """Raises `TemplateError`, and nothing else. It never changes `dot`.

        `escape` is applied to what each action writes, and not to the text around the actions.
        """
        if self.is_plain:
            return self.text
        return Evaluator(Run(now), escape or str).render(self._body, dot)

    @property
    def fields(self) -> frozenset[str]:
        """Every name that follows a dot."""
        return frozenset(self._usage.names)

    def reads(self, *path: str) -> bool:
        """Whether the output can depend on that part of the input.

        It can if the template names the part, or uses a whole struct that holds it, as
        `toJson .` does.
        """
        is_named = any(named[: len(path)] == path for named in self._usage.lines)
        return is_named or any(path[: len(whole)] == whole for whole in self._usage.whole)

    def unknown_fields(self, sample: Struct) -> list[TemplateError]:
        """The faults of naming a field that no input of the sample's type has."""
        faults = ((_fault(sample, path), line) for path, line in self._usage.lines.items())
        return [TemplateError(fault, line) for fault, line in dict.fromkeys(faults) if fault]

    @cached_property
    def _usage(self) -> Usage:
        return Usage(self._body)


def _fault(value: object, path: Path) -> str | None:
    for name in path:
        if isinstance(value, dict | NilPointer) or name in methods_of(value):
            return None
        if not isinstance(value, Struct) or name not in value.names():
            return no_such_member(value, name)
        value = value[name]
    return None
