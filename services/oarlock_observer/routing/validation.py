"""Validating one part of the routes file, and going on past each fault to find the others."""

import base64
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from oarlock_observer.routing.base import Config, Location, NestedError, UnknownKeys
from oarlock_observer.routing.document import Document
from oarlock_observer.routing.rules import NEVER, BadPattern
from oarlock_observer.routing.variables import UNKNOWN

C = TypeVar("C", bound=Config)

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
_HOST = f"{UNKNOWN}.invalid"
_CLOUD_ID = base64.b64encode(f"invalid${UNKNOWN}".encode()).decode()
_STAND_INS = (f"https://{_HOST}", f"{_HOST}:1", _CLOUD_ID, "1s", [f"https://{_HOST}"], None)
"""Tried in turn for a value that cannot be known, until one is of its key's type."""
_MOST_ROUNDS = 100


class Validation(Generic[C]):
    """A fault can hide others, so each is noted and then taken out of the document."""

    def __init__(self, document: Document, model: type[C], location: Location) -> None:
        self._document = document
        self._model = model
        self._location = location
        self._settled: set[Location] = set()
        """A further fault at one of these would only follow from the first."""
        self._stand_ins: dict[Location, list[Any]] = {}
        """Those not tried yet."""

    def run(self) -> C | None:
        """None if too little is left. A result does not mean that there was no fault."""
        document = self._document
        for _ in range(_MOST_ROUNDS):
            try:
                value = document.at(self._location)
                return self._model.model_validate(value, context=document.mode)
            except ValidationError as invalid:
                changed = [self._handle(fault) for fault in invalid.errors()]
            if not any(changed):
                return None
        document.report("error", self._location, "this has too many faults to list")
        return None

    def _handle(self, fault: ErrorDetails) -> bool:
        """Returns whether the document has changed."""
        document, cause = self._document, fault.get("ctx", {}).get("error")
        inner = cause.location if isinstance(cause, NestedError) else ()
        location = (*self._location, *fault["loc"], *inner)
        if isinstance(cause, UnknownKeys):
            for key, message in cause.messages.items():
                self._remove_unknown((*location, key), message)
            return True
        if isinstance(cause, BadPattern):
            document.tolerate(location, str(cause), "the rule never matches")
            return self._set(location, NEVER if document.mode.compatible else UNKNOWN)
        value = document.at(location)
        if document.mode.offline and isinstance(value, str) and UNKNOWN in value:
            self._stand_ins.setdefault(location, _stand_ins_for(value, cause))
        if self._stand_ins.get(location):
            return self._try_stand_in(location)
        if location in self._settled:
            return False
        self._settled.add(location)
        message = cause or _MESSAGES.get(fault["type"]) or fault["msg"].replace("Input", "this")
        if fault["type"] == "missing" and location[-1] in (document.at(location[:-1]) or ()):
            message = f"{message}, but has no value; quote one that begins with #"
        document.report("error", location, str(message), getattr(cause, "line", 0))
        if location[:1] == ("route",):
            return self._blur(location)
        return bool(inner) and isinstance(value, str) and self._set(location, "")

    def _try_stand_in(self, location: Location) -> bool:
        value = self._stand_ins[location].pop(0)
        if value is None:  # nothing fits, and to be without the key is no fault of the file's
            self._settled |= {location, location[:-1]}
        return self._set(location, value)

    def _remove_unknown(self, location: Location, message: str) -> None:
        document, in_rule = self._document, bool(_rule_of(location))
        effect = "the rule matches without it" if in_rule else "it is ignored"
        document.tolerate(location, message, effect)
        del document.at(location[:-1])[location[-1]]
        if in_rule and not document.mode.compatible:
            self._blur(location)

    def _blur(self, location: Location) -> bool:
        """Make a faulty part of the route tree one of which nothing more will be said."""
        rule = _rule_of(location)
        if not rule:
            return self._set(location, [] if location[-1] in ("drop", "match", "routes") else {})
        fields = self._document.at(rule)
        if location == rule:
            return self._set(rule, {"message": UNKNOWN})
        fields.pop(location[len(rule)], None)
        fields.setdefault("message", UNKNOWN)
        return True

    def _set(self, location: Location, value: Any) -> bool:
        if (parent := self._document.at(location[:-1])) is not None:
            parent[location[-1]] = value
        return True


def _stand_ins_for(text: str, cause: object) -> list[Any]:
    """What is written around a variable must be valid whatever the variable holds."""
    could_be_anything = text.startswith(UNKNOWN) and not getattr(cause, "line", 0)
    return [text.replace(UNKNOWN, "1"), *(_STAND_INS if could_be_anything else ())]


def _rule_of(location: Location) -> Location:
    """That of the rule which it is in, or else empty."""
    if location[:1] == ("route",):
        for index in range(1, len(location) - 1, 2):
            if location[index] in ("drop", "match"):
                return location[: index + 2]
    return ()
