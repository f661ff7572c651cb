"""The parts of a parsed template."""

from dataclasses import dataclass

from oarlock_observer.templates.calls import Function


@dataclass(frozen=True, slots=True)
class Constant:
    value: bool | int | float | str | None


@dataclass(frozen=True, slots=True)
class Dot:
    pass


@dataclass(frozen=True, slots=True)
class Variable:
    slot: int
    """Each declaration has a number of its own, so scopes need no work later. `$` has 0."""


@dataclass(frozen=True, slots=True)
class Fields:
    """`start.A.B`. The arguments are for the last name, which must then be a method."""

    start: "Expression"
    names: tuple[str, ...]
    arguments: tuple["Expression", ...] = ()


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    function: Function
    arguments: tuple["Expression", ...] = ()


@dataclass(frozen=True, slots=True)
class Pipeline:
    """Each stage gets the value before it as its last argument. The slots get the result."""

    first: "Expression"
    stages: tuple[Call | Fields, ...]
    slots: tuple[int, ...]
    line: int


Expression = Constant | Dot | Variable | Fields | Call | Pipeline


@dataclass(frozen=True, slots=True)
class Choice:
    """An `if` or a `with`, and each `else if` or `else with` after it."""

    branches: tuple[tuple[Pipeline, "Body"], ...]
    otherwise: "Body"
    sets_dot: bool


@dataclass(frozen=True, slots=True)
class Range:
    over: Pipeline
    body: "Body"
    otherwise: "Body"


@dataclass(frozen=True, slots=True)
class Jump:
    """A `break` or a `continue`."""

    ends_loop: bool


Node = str | Pipeline | Choice | Range | Jump
Body = tuple[Node, ...]
