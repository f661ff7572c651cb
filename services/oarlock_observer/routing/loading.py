"""Reading the routes file, and naming the location of each fault in it."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from oarlock.errors import InvalidInput
from oarlock_observer.routing.base import Mode, NestedError
from oarlock_observer.routing.document import Document
from oarlock_observer.routing.routes import Routes

_VARIABLE = re.compile(r"\$(?:\{([^}$\n]+)\}|([A-Za-z_][A-Za-z0-9_]*))")
_NON_BREAKING_SPACE = re.compile(r"^(?:[^#\n]*[:-])? *\xa0", re.MULTILINE)
"""Pasted from a web page. YAML takes it for a letter, so a pattern would quietly never match."""
_MESSAGES = {
    "missing": "this key is required",
    "model_type": "expected a map of keys",
    "dict_type": "expected a map of keys",
    "tuple_type": "expected a list",
    "string_type": "expected text; quote it if it begins with [ or {",
    "string_pattern_mismatch": "expected one word of ASCII",
    "int_parsing": "expected a whole number",
    "bool_parsing": "expected true or false",
}


def load_routes(
    path: Path, environ: Mapping[str, str], *, compatible: bool = False
) -> tuple[Routes, list[str]]:
    """The routes, and warnings about them. Raises InvalidInput for the first fault."""
    text = _read_text(path)
    warnings = _unset_variables(path, text, environ)
    text = _VARIABLE.sub(lambda found: environ.get(found[1] or found[2], ""), text)
    document = Document(path, text)
    routes = _validate(document, Mode(compatible))
    for location, why in routes.ignored_keys():
        warnings.append(f"{document.where(location)}: has no effect: {why}")
    return routes, warnings


def _read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InvalidInput(f"cannot read the routes file {path}: {cause}") from None
    if pasted := _NON_BREAKING_SPACE.search(text):
        line = text.count("\n", 0, pasted.start()) + 1
        raise InvalidInput(f"{path}:{line}: replace the non-breaking space with a plain one")
    return text


def _unset_variables(path: Path, text: str, environ: Mapping[str, str]) -> list[str]:
    return [
        f"{path}:{number}: {found[0]} is not set, so it is empty"
        for number, line in enumerate(text.split("\n"), 1)
        if not line.lstrip().startswith("#")
        for found in _VARIABLE.finditer(line)
        if (found[1] or found[2]) not in environ
    ]


def _validate(document: Document, mode: Mode) -> Routes:
    try:
        return Routes.model_validate(document.value, context=mode)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        cause = fault.get("ctx", {}).get("error")
        location = (*fault["loc"], *(cause.location if isinstance(cause, NestedError) else ()))
        message = cause or _MESSAGES.get(fault["type"]) or fault["msg"].replace("Input", "this")
        raise InvalidInput(f"{document.where(location)}: {message}") from None
