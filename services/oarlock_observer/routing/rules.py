"""The route tree."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

import re2
from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from oarlock.errors import suggestion
from oarlock_observer.model.records import Record, Source
from oarlock_observer.routing.base import Config, Location, Mode, UnknownKeys
from oarlock_observer.routing.variables import UNKNOWN

SOURCES: tuple[str, ...] = get_args(Source)
REPEATS = "repeats"
"""What a rule asks for, beside sources, to get an Event's recurrences."""
NEVER = r"[^\x00-\x{10FFFF}]"
"""A pattern that matches no text."""

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True


@dataclass(slots=True)
class Reported:
    """How an Event was written, which its record smooths over."""

    first: bool
    """No earlier version with its UID has been seen."""
    count: int
    """Its `count`, which is 0 for an events.k8s.io Event."""
    component: str
    """Its `source.component`, which is empty for such an Event."""


@dataclass(slots=True)
class Candidate:
    """A record as rules see it."""

    record: Record
    annotations: Mapping[str, str]
    """The object's own, of which the record holds only the allowed ones."""
    first: bool
    count: int
    component: str


PATTERN_FIELDS: dict[str, Callable[[Candidate], str]] = {
    "source": lambda it: it.record.source,
    "type": lambda it: it.record.type,
    "reason": lambda it: it.record.reason,
    "namespace": lambda it: it.record.namespace,
    "kind": lambda it: it.record.object.kind,
    "api_version": lambda it: it.record.object.api_version,
    "name": lambda it: it.record.object.name,
    "component": lambda it: it.component,
    "host": lambda it: it.record.event.host if it.record.event else it.record.node,
    "message": lambda it: it.record.message,
}


class BadPattern(ValueError):
    """Text that is no regular expression."""


def _compile(pattern: object) -> Any:
    """RE2 is Go's syntax, and takes linear time on whatever an Event says."""
    if not isinstance(pattern, str | None):
        raise ValueError(
            "expected one regular expression: write a choice as A|B, "
            "and quote a pattern that begins with [ or {"
        )
    try:
        return re2.compile((pattern or "").encode(), _OPTIONS)
    except re2.error as error:
        message = f"{pattern!r} is not a regular expression: {error.args[0].decode()}"
    if pattern and pattern[0] in "*?":
        as_glob = re2.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".").replace(r"\-", "-")
        message += f"; for that wildcard, write '^{as_glob}$'"
    raise BadPattern(message)


def _can_match_a_source(pattern: object) -> bool:
    try:
        compiled = _compile(pattern)
    except ValueError:
        return False
    return UNKNOWN in str(pattern) or any(compiled.search(each.encode()) for each in SOURCES)


Pattern = Annotated[Any, PlainValidator(_compile)]


class Rule(Config):
    """Matches when every field that is set does. Patterns are not anchored."""

    source: Pattern = None
    type: Pattern = None
    reason: Pattern = None
    namespace: Pattern = None
    kind: Pattern = None
    api_version: Pattern = None
    name: Pattern = None
    component: Pattern = None
    host: Pattern = None
    message: Pattern = None
    labels: dict[str, Pattern] = Field(default_factory=dict)
    annotations: dict[str, Pattern] = Field(default_factory=dict)
    min_count: int = Field(default=0, ge=0)
    occurrences: Literal["first", "repeats", "all"] | None = None
    receiver: str = ""

    @model_validator(mode="before")
    @classmethod
    def _source_is_ours(cls, given: Any, info: ValidationInfo) -> Any:
        """The exporter has no such key, so it ignored a slip such as `source: kubelet`."""
        has_source = Mode.of(info).compatible and isinstance(given, dict) and "source" in given
        if has_source and not _can_match_a_source(given["source"]):
            hint = suggestion(str(given["source"]), SOURCES) or "; did you mean the key component?"
            raise UnknownKeys({"source": f"a source is one of {', '.join(SOURCES)}{hint}"})
        return given

    @cached_property
    def asks_for(self) -> frozenset[str]:
        """The words in its `source`, and REPEATS if its `occurrences` takes those in."""
        words = re.findall("[a-z]+", self.source.pattern.decode()) if self.source else []
        repeats = [REPEATS] if self.occurrences in ("repeats", "all") else []
        return frozenset([*words, *repeats])

    @cached_property
    def _patterns(self) -> list[tuple[Any, Callable[[Candidate], str]]]:
        """Each pattern that is set, with the function that reads its field."""
        return [
            (getattr(self, key), read) for key, read in PATTERN_FIELDS.items() if getattr(self, key)
        ]

    def matches(self, it: Candidate) -> bool:
        return (
            it.count >= self.min_count
            and self.occurrences != ("repeats" if it.first else "first")
            and all(pattern.search(read(it).encode()) for pattern, read in self._patterns)
            and _all_match(it.record.labels, self.labels)
            and _all_match(it.annotations, self.annotations)
        )


def _all_match(values: Mapping[str, str], wanted: Mapping[str, Any]) -> bool:
    return all(key in values and wanted[key].search(values[key].encode()) for key in wanted)


class Route(Config):
    drop: tuple[Rule, ...] = ()
    match: tuple[Rule, ...] = ()
    routes: tuple["Route", ...] = ()

    @cached_property
    def asks_for(self) -> frozenset[str]:
        """What its `match` rules ask for on behalf of its children."""
        return frozenset().union(*(rule.asks_for for rule in self.match))

    def receivers(self, it: Candidate, unasked: frozenset[str]) -> set[str]:
        """`unasked` is what a rule on the way to a receiver has yet to ask for."""
        if any(rule.matches(it) for rule in self.drop):
            return set()
        matched = [rule for rule in self.match if rule.matches(it)]
        names = {rule.receiver for rule in matched if rule.receiver and unasked <= rule.asks_for}
        if self.routes and len(matched) == len(self.match):
            unasked -= self.asks_for
            names.update(*(route.receivers(it, unasked) for route in self.routes))
        return names

    def rules(self, *parent: str | int) -> Iterator[tuple[Location, Rule]]:
        for key, rules in (("drop", self.drop), ("match", self.match)):
            for index, rule in enumerate(rules):
                yield (*parent, key, index), rule
        for index, route in enumerate(self.routes):
            yield from route.rules(*parent, "routes", index)
