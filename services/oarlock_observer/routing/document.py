"""The routes file as YAML, with the line of each value."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from oarlock.errors import InvalidInput
from oarlock_observer.model.records import to_line
from oarlock_observer.routing.base import Location

_JSON_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?")
_MAX_VALUES = 200_000
"""Aliases of aliases can make a small file stand for billions."""
_VALUE_LENGTH = 100
"""A text counts as one more value for each so many characters."""
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class Document:
    """YAML whose scalars stay text until a field's type reads them, so `no` can be a label."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._lines: dict[Location, int] = {(): 1}
        self._values = 0
        try:
            nodes = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.tag != _NULL]
            if len(nodes) != 1:
                raise InvalidInput(f"{path} must hold one YAML map, with route and receivers")
            self.value = self._read(nodes[0], ())
        except yaml.MarkedYAMLError as error:  # its own text quotes the line, secrets and all
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = "; quote a value that begins with *" if "alias" in str(error) else ""
            raise InvalidInput(f"{path}:{line}: not valid YAML: {error.problem}{hint}") from None
        except yaml.YAMLError:
            raise InvalidInput(f"{path} is not valid YAML: it holds a control character") from None
        except RecursionError:
            raise InvalidInput(
                f"{path} has an alias that contains itself, or is nested too deep"
            ) from None

    def where(self, location: Location) -> str:
        """Such as `routes.yaml:7: route.drop[0].kind`."""
        known = location
        while known not in self._lines:  # a key that is missing has its parent's line
            known = known[:-1]
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
        return f"{self._path}:{self._lines[known]}: {steps.lstrip('.')}".removesuffix(": ")

    def _read(self, node: yaml.Node, location: Location) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self._read_map(node, location)
        self._count(node)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[(*location, index)] = item.start_mark.line + 1
            return [self._read(item, (*location, index)) for index, item in enumerate(node.value)]
        if node.tag == _NULL:
            return None
        in_layout = location[:1] == ("receivers",) and location[3:4] == ("layout",)
        is_quoted = getattr(node, "style", None)
        return _layout_value(node.value) if in_layout and not is_quoted else node.value

    def _count(self, node: yaml.Node) -> None:
        self._values += 1 + len(node.value) // _VALUE_LENGTH
        if self._values > _MAX_VALUES:
            raise InvalidInput(f"{self._path} has over {_MAX_VALUES} values, counting aliases")

    def _read_map(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        self._count(node)
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                hint = "templates are not supported, and a value that begins with { needs quotes"
                raise InvalidInput(f"{self.where(location)}: {hint}")
            self._values += len(key.value) // _VALUE_LENGTH
            at = (*location, key.value)
            self._lines[at] = key.start_mark.line + 1
            if key.tag == _MERGE:
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(part, yaml.MappingNode):
                        raise InvalidInput(f"{self.where(at)}: only a map can be merged")
                    for name, item in self._read_map(part, location).items():
                        merged.setdefault(name, item)
            elif key.value in own:
                raise InvalidInput(f"{self.where(at)}: this key is set twice")
            else:
                own[key.value] = self._read(value, at)
        return merged | own


def _layout_value(text: str) -> object:
    """A layout has no fields to give types. `1.10` stays text, since JSON would spell it `1.1`."""
    value = json.loads(text) if _JSON_SCALAR.fullmatch(text) else text
    return value if to_line(value) == text else text
