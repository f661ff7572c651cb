"""Reading the routes file, and naming the place of each fault in it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from oarlock.errors import InvalidInput
from oarlock_observer.model.records import to_line
from oarlock_observer.routing.base import Misplaced, Place
from oarlock_observer.routing.routes import Routes

_VARIABLE = re.compile(r"\$(?:\{([^}$\n]+)\}|([A-Za-z_][A-Za-z0-9_]*))")
_FALSE_SPACE = re.compile(r"^(?:[^#\n]*[:-])? *\xa0", re.MULTILINE)
"""Pasted from a web page. YAML takes it for a letter, so a pattern would quietly never match."""
_JSON_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?")
_MOST_VALUES = 200_000
"""Aliases of aliases can make a small file stand for billions."""
_VALUE_LENGTH = 100
"""A text counts as one more value for each so many characters."""
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_EXPECTED = {
    "missing": "this key is required",
    "model_type": "expected a map of keys",
    "dict_type": "expected a map of keys",
    "tuple_type": "expected a list",
    "string_type": "expected text; quote it if it begins with [ or {",
    "string_pattern_mismatch": "expected one word of ASCII",
    "int_parsing": "expected a whole number",
    "bool_parsing": "expected true or false",
}


def load_routes(path: Path, environ: Mapping[str, str]) -> tuple[Routes, list[str]]:
    """The routes, and warnings about them. Raises InvalidInput for the first fault."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InvalidInput(f"cannot read the routes file {path}: {cause}") from None
    if pasted := _FALSE_SPACE.search(text):
        line = text.count("\n", 0, pasted.start()) + 1
        raise InvalidInput(f"{path}:{line}: replace the non-breaking space with a plain one")
    warnings = [
        f"{path}:{number}: {found[0]} is not set, so it is empty"
        for number, line in enumerate(text.split("\n"), 1)
        if not line.lstrip().startswith("#")
        for found in _VARIABLE.finditer(line)
        if (found[1] or found[2]) not in environ
    ]
    text = _VARIABLE.sub(lambda found: environ.get(found[1] or found[2], ""), text)
    document = _Document(path, text)
    try:
        routes = Routes.model_validate(document.value)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        cause = fault.get("ctx", {}).get("error")
        place = (*fault["loc"], *(cause.below if isinstance(cause, Misplaced) else ()))
        message = cause or _EXPECTED.get(fault["type"]) or fault["msg"].replace("Input", "this")
        raise InvalidInput(f"{document.where(place)}: {message}") from None
    for place, why in routes.without_effect():
        warnings.append(f"{document.where(place)}: has no effect: {why}")
    return routes, warnings


def _typed(text: str) -> object:
    """A layout has no fields to give types. `1.10` stays text, since JSON would spell it `1.1`."""
    value = json.loads(text) if _JSON_SCALAR.fullmatch(text) else text
    return value if to_line(value) == text else text


class _Document:
    """YAML whose scalars stay text until a field's type reads them, so `no` can be a label."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._lines: dict[Place, int] = {(): 1}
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

    def where(self, place: Place) -> str:
        """Such as `routes.yaml:7: route.drop[0].kind`."""
        known = next(place[:n] for n in range(len(place), -1, -1) if place[:n] in self._lines)
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
        return f"{self._path}:{self._lines[known]}: {steps.lstrip('.')}".removesuffix(": ")

    def _read(self, node: yaml.Node, place: Place) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self._read_map(node, place)
        self._count(node)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[(*place, index)] = item.start_mark.line + 1
            return [self._read(item, (*place, index)) for index, item in enumerate(node.value)]
        in_layout = place[:1] == ("receivers",) and place[3:4] == ("layout",)
        if node.tag == _NULL:
            return None
        return _typed(node.value) if in_layout and not getattr(node, "style", None) else node.value

    def _count(self, node: yaml.Node) -> None:
        self._values += 1 + len(node.value) // _VALUE_LENGTH
        if self._values > _MOST_VALUES:
            raise InvalidInput(f"{self._path} has over {_MOST_VALUES} values, counting aliases")

    def _read_map(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        self._count(node)
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                hint = "templates are not supported, and a value that begins with { needs quotes"
                raise InvalidInput(f"{self.where(place)}: {hint}")
            self._values += len(key.value) // _VALUE_LENGTH
            at = (*place, key.value)
            self._lines[at] = key.start_mark.line + 1
            if key.tag == _MERGE:
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(part, yaml.MappingNode):
                        raise InvalidInput(f"{self.where(at)}: only a map can be merged")
                    for name, item in self._read_map(part, place).items():
                        merged.setdefault(name, item)
            elif key.value in own:
                raise InvalidInput(f"{self.where(at)}: this key is set twice")
            else:
                own[key.value] = self._read(value, at)
        return merged | own
