"""Expanding `$NAME` and `${NAME}`, which happens before the file is read as YAML."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import yaml

from oarlock_observer.routing.base import Mode
from oarlock_observer.routing.source import Finding, Source
from oarlock_observer.templates import variable_offsets

UNKNOWN = "unset-variable"
"""It stands for a value that cannot be known, such as a variable that is not set on a laptop."""

_VARIABLE = re.compile(r"\$(?:\{([^}$\n]+)\}|([A-Za-z_][A-Za-z0-9_]*))")
_COMMENT = re.compile(r"(?:^|\s)#")


class Expansion(NamedTuple):
    source: Source
    """A value can span lines, so this says where each of its lines came from."""
    findings: list[Finding]
    values: dict[str, str]
    """Those that the file uses, by name."""
    unset: dict[str, int]
    """The line of the first use of each that has no value, by name."""


def expand(source: Source, environ: Mapping[str, str], mode: Mode) -> Expansion:
    of_templates, start = _template_variables(source.text), 0
    effect = " here, so its use is not checked" if mode.offline else ", so it is empty"
    findings: list[Finding] = []
    values: dict[str, str] = {}
    unset: dict[str, int] = {}
    expanded: list[str] = []
    lines: list[int] = []

    def value_of(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        if start + found.start() in of_templates:
            return found[0]
        if name in environ:
            return values.setdefault(name, environ[name])
        if not _COMMENT.search(found.string, 0, found.start()):
            unset.setdefault(name, number)
            message = f"{found[0]} is not set{effect}"
            findings.append(Finding("note", source.name, number, "", message))
        return UNKNOWN if mode.offline else ""

    for index, line in enumerate(source.text.split("\n")):
        number = source.line(index)
        expanded.append(_VARIABLE.sub(value_of, line))
        lines += [number] * (expanded[-1].count("\n") + 1)
        start += len(line) + 1
    return Expansion(Source(source.name, "\n".join(expanded), lines), findings, values, unset)


def _template_variables(text: str) -> set[int]:
    """The offset of each `$` that starts a name which its own template declares."""
    if not (anywhere := variable_offsets(text)):
        return anywhere
    # The braces of `${NAME}` would end a map that is written on one line.
    plain = _VARIABLE.sub(lambda found: "x" * len(found[0]), text)
    try:
        scalars = [t for t in yaml.scan(plain, yaml.SafeLoader) if isinstance(t, yaml.ScalarToken)]
    except yaml.YAMLError:
        return anywhere
    spans = ((scalar.start_mark.index, scalar.end_mark.index) for scalar in scalars)
    return {start + offset for start, end in spans for offset in variable_offsets(text[start:end])}
