"""The route tree."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any

import re2
from pydantic import Field, PlainValidator

from oarlock_observer.model.records import Record
from oarlock_observer.routing.base import Config, Location

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True

_RECORD_FIELDS = {
    "source": lambda record: record.source,
    "type": lambda record: record.type,
    "reason": lambda record: record.reason,
    "namespace": lambda record: record.namespace,
    "kind": lambda record: record.object.kind,
    "api_version": lambda record: record.object.api_version,
    "name": lambda record: record.object.name,
    "component": lambda record: record.event.component if record.event else "",
    "host": lambda record: record.event.host if record.event else record.node,
    "message": lambda record: record.message,
}


def _compile(pattern: object) -> Any:
    """RE2 is Go's syntax, and takes linear time on whatever an Event says."""
    if not isinstance(pattern, str | None):
        raise ValueError("expected a regular expression; quote one that begins with [ or {")
    try:
        return re2.compile((pattern or "").encode(), _OPTIONS)
    except re2.error as error:
        message = f"{pattern!r} is not a regular expression: {error.args[0].decode()}"
    if pattern and pattern[0] in "*?":
        as_glob = re2.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".").replace(r"\-", "-")
        message += f"; for that wildcard, write '^{as_glob}$'"
    raise ValueError(message)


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
    receiver: str = ""

    @cached_property
    def _patterns(self) -> list[tuple[Any, Any]]:
        """Each pattern that is set, with the function that reads its field from a record."""
        return [
            (getattr(self, key), read) for key, read in _RECORD_FIELDS.items() if getattr(self, key)
        ]

    def matches(self, record: Record, annotations: Mapping[str, str]) -> bool:
        return (
            max(1, record.event.count if record.event else 1) >= self.min_count
            and all(pattern.search(read(record).encode()) for pattern, read in self._patterns)
            and _all_match(record.labels, self.labels)
            and _all_match(annotations, self.annotations)
        )


def _all_match(values: Mapping[str, str], wanted: Mapping[str, Any]) -> bool:
    return all(key in values and wanted[key].search(values[key].encode()) for key in wanted)


class Route(Config):
    drop: tuple[Rule, ...] = ()
    match: tuple[Rule, ...] = ()
    routes: tuple["Route", ...] = ()

    def receivers(self, record: Record, annotations: Mapping[str, str]) -> set[str]:
        """`annotations` are the object's own, of which the record holds only the allowed ones."""
        if any(rule.matches(record, annotations) for rule in self.drop):
            return set()
        matched = [rule for rule in self.match if rule.matches(record, annotations)]
        names = {rule.receiver for rule in matched if rule.receiver}
        if len(matched) == len(self.match):
            names.update(*(route.receivers(record, annotations) for route in self.routes))
        return names

    def rules(self, *parent: str | int) -> Iterator[tuple[Location, Rule]]:
        for key, rules in (("drop", self.drop), ("match", self.match)):
            for index, rule in enumerate(rules):
                yield (*parent, key, index), rule
        for index, route in enumerate(self.routes):
            yield from route.rules(*parent, "routes", index)
