"""The routes file as YAML, with the line of each value and what has been found at it."""

import json
import re
from typing import Any

import yaml

from oarlock_observer.model.records import to_line
from oarlock_observer.routing.base import Location, Mode
from oarlock_observer.routing.source import Finding, Level, Source

_JSON_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?")
_NON_BREAKING_SPACE = re.compile(r"^(?:[^#\n]*[:-])? *\xa0")
"""Pasted from a web page. YAML takes it for a letter, so a pattern would quietly never match."""
_QUOTED_TEXT = re.compile(r" '[^'<]{3,}'")
"""In the parser's messages. It is a password, if one begins with a sign that YAML reads."""
_KEY_WITH_VALUE = re.compile(r"[\w-]+[:= ](.+)")
_MAX_VALUES = 200_000
"""Aliases of aliases can make a small file stand for billions."""
_VALUE_LENGTH = 100
"""A text counts as one more value for each so many characters."""
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class _TooLarge(Exception):
    pass


class Document:
    """YAML whose scalars stay text until a field's type reads them, so `no` can be a label."""

    def __init__(self, source: Source, mode: Mode) -> None:
        self.mode = mode
        self.findings: list[Finding] = []
        self.run_on_values: list[str] = []
        """Values that became part of their key, for lack of `: `. They may be secrets."""
        self._source = source
        self._lines: dict[Location, int] = {(): 0}
        """The index of each key's or item's line."""
        self._blocks: dict[Location, int] = {}
        """For each text after a `|`, the index of the line that has the `|`."""
        self._values = 0
        self.value: dict[str, Any] | None = self._parse()
        """None if the text cannot be read."""

    def report(self, level: Level, location: Location, message: str, line: int = 0) -> None:
        """`line` counts from the start of the text that is there."""
        known = location
        while known not in self._lines:  # a key that is missing has its parent's line
            known = known[:-1]
        in_block = line and location in self._blocks
        index = self._blocks[location] + line if in_block else self._lines[known]
        self._add(level, index, message, key_path(location))

    def tolerate(self, location: Location, message: str, effect: str) -> None:
        """For a fault that kubernetes-event-exporter runs with. `effect` is what it then does."""
        if self.mode.compatible:
            self.report("warning", location, f"{message} (as in the exporter, {effect})")
        else:
            self.report("error", location, message)

    def at(self, location: Location) -> Any:
        """None if there is nothing."""
        value: Any = self.value
        try:
            for step in location:
                value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return None
        return value

    def _add(self, level: Level, index: int, message: str, key: str = "") -> None:
        source = self._source
        self.findings.append(Finding(level, source.name, source.line(index), key, message))

    def _parse(self) -> dict[str, Any] | None:
        text = self._source.text
        for index, line in enumerate(text.split("\n")):
            if "\xa0" in line and _NON_BREAKING_SPACE.match(line):
                self._add("error", index, "replace the non-breaking space with a plain one")
        if self.findings:
            return None
        index = 0
        try:
            nodes = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.tag != _NULL]
            if len(nodes) == 1 and isinstance(nodes[0], yaml.MappingNode):
                return self._read_map(nodes[0], ())
            problem = "the file must hold one YAML map, with route and receivers"
        except yaml.MarkedYAMLError as error:  # its own text quotes the line, secrets and all
            index = error.problem_mark.line if error.problem_mark else 0
            hint = "; quote a value that begins with *" if "alias" in str(error) else ""
            problem = f"not valid YAML: {_QUOTED_TEXT.sub('', error.problem or '')}{hint}"
        except yaml.reader.ReaderError as error:
            index = text.count("\n", 0, error.position)
            problem = "not valid YAML: it holds a control character"
        except RecursionError:
            problem = "the file has an alias that contains itself, or is nested too deep"
        except _TooLarge:
            problem = f"the file has over {_MAX_VALUES} values, counting aliases"
        self._add("error", index, problem)
        return None

    def _read(self, node: yaml.Node, location: Location) -> Any:
        if isinstance(node, yaml.MappingNode):
            if all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
                return self._read_map(node, location)
            self.report("error", location, "a value that begins with { needs quotes")
            return None
        self._count(node)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[(*location, index)] = item.start_mark.line
            return [self._read(item, (*location, index)) for index, item in enumerate(node.value)]
        if node.tag == _NULL:
            return None
        style = getattr(node, "style", None)
        if style == "|":
            self._blocks[location] = node.start_mark.line
        in_layout = location[:1] == ("receivers",) and location[3:4] == ("layout",)
        return _layout_value(node.value) if in_layout and not style else node.value

    def _count(self, node: yaml.Node) -> None:
        self._values += 1 + len(node.value) // _VALUE_LENGTH
        if self._values > _MAX_VALUES:
            raise _TooLarge

    def _read_map(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        self._count(node)
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._add("error", key.start_mark.line, "a key that begins with { needs quotes")
                continue
            self._values += len(key.value) // _VALUE_LENGTH
            at = (*location, key.value)
            self._lines[at] = key.start_mark.line
            if value.tag == _NULL and (run_on := _KEY_WITH_VALUE.fullmatch(key.value)):
                self.run_on_values.append(run_on[1])
            if key.tag == _MERGE:
                merged = self._read_merged(value, location) | merged
                continue
            if key.value in own:
                self.tolerate(at, "this key is set twice", "the last one counts")
            own[key.value] = self._read(value, at)
        return merged | own

    def _read_merged(self, node: yaml.Node, location: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for part in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if isinstance(part, yaml.MappingNode):
                merged = self._read_map(part, location) | merged
            else:
                self.report("error", (*location, "<<"), "only a map can be merged")
        return merged


def key_path(location: Location) -> str:
    """Such as `route.drop[0].kind`."""
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    return steps.removeprefix(".")


def _layout_value(text: str) -> object:
    """A layout has no fields to give types. `1.10` stays text, since JSON would spell it `1.1`."""
    value = json.loads(text) if _JSON_SCALAR.fullmatch(text) else text
    return value if to_line(value) == text else text
