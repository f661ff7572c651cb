"""Which sorts of record can get to a rule, as far as the file alone can tell."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from oarlock_observer.checking.patterns import TYPES, admits, is_known, text_of
from oarlock_observer.routing.base import Location
from oarlock_observer.routing.routes import on_request
from oarlock_observer.routing.rules import NEVER, PATTERN_FIELDS, Rule

_ALWAYS = ("", ".*", "^.*$", "^.*", ".*$", "^", "$")
_FEEDS = ("pod", "event", "change", "write")

Conditions = frozenset[tuple[str, object]]
"""Pairs of a rule's key and its value."""


class Sort(NamedTuple):
    """The fields of a record that have few enough values to try them all."""

    source: str
    feed: str
    type: str
    first: bool


_SORTS = (
    *(Sort(feed, feed, type_, True) for feed in _FEEDS for type_ in TYPES),
    *(Sort("event", "event", type_, False) for type_ in TYPES),
    *(Sort("gap", feed, "Warning", True) for feed in _FEEDS),
)


@dataclass(frozen=True)
class Way:
    """What the rules from the root to some place demand of a record."""

    sorts: frozenset[Sort] = frozenset(_SORTS)
    """Those that can match all of its `match` rules."""
    conditions: Conditions = frozenset()
    """What else those rules demand."""
    asks_for: frozenset[str] = frozenset()
    has_hopeless_rule: bool = False
    """One of them cannot match anything, even by itself."""
    drops: tuple[tuple[Location, "Way"], ...] = ()

    @property
    def has_unknown_source(self) -> bool:
        """A rule's `source` has a variable that is not set here, so it may ask for anything."""
        return any(key == "source" for key, _ in self.conditions)

    def through(self, *rules: Rule) -> "Way":
        way = self
        for rule in rules:
            conditions = _other_conditions(rule)
            never = any(text == NEVER for _, text in conditions)
            sorts = {sort for sort in _SORTS if _can_match(rule, sort) and not never}
            way = replace(
                way,
                sorts=way.sorts & sorts,
                conditions=way.conditions | conditions,
                asks_for=way.asks_for | rule.asks_for,
                has_hopeless_rule=way.has_hopeless_rule or not sorts,
            )
        return way

    def past(self, drops: Iterable[tuple[Location, Rule]]) -> "Way":
        added = ((location, Way().through(rule)) for location, rule in drops)
        return replace(self, drops=(*self.drops, *added))

    def asked_for(self, *, compatible: bool) -> list[Sort]:
        """Those of its sorts that need no asking for, or that a rule asks for."""
        return [
            sort
            for sort in sorted(self.sorts)
            if on_request(sort.source, sort.feed, sort.first, compatible) <= self.asks_for
        ]

    def dropped_by(self, sort: Sort) -> Location | None:
        """A rule that is sure to drop each such record that comes this way."""
        for location, drop in self.drops:
            if sort in drop.sorts and drop.conditions <= self.conditions:
                return location
        return None


def _can_match(rule: Rule, sort: Sort) -> bool:
    return (
        admits(rule.source, sort.source)
        and admits(rule.type, sort.type)
        and rule.occurrences != ("repeats" if sort.first else "first")
        and (rule.min_count <= 1 or sort.source == "event")
    )


def _other_conditions(rule: Rule) -> Conditions:
    """Those that a Sort does not settle. One that is unknown equals no other."""
    found: set[tuple[str, object]] = set()
    for key in PATTERN_FIELDS:
        if (pattern := getattr(rule, key)) and not is_known(pattern):
            found.add((key, object()))
        elif pattern and key not in ("source", "type") and text_of(pattern) not in _ALWAYS:
            found.add((key, text_of(pattern)))
    for field, patterns in (("labels", rule.labels), ("annotations", rule.annotations)):
        for key, pattern in patterns.items():
            found.add((f"{field}.{key}", text_of(pattern) if is_known(pattern) else object()))
    if rule.min_count:
        found.add(("minCount", rule.min_count))
    return frozenset(found)
