"""Which sorts of record can get to a rule, as far as the file alone can tell."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from oarlock_observer.checking.patterns import TYPES, admits, is_known, text_of
from oarlock_observer.routing.base import Location
from oarlock_observer.routing.routes import on_request
from oarlock_observer.routing.rules import NEVER, PATTERN_FIELDS, Rule

_ALWAYS = ("", ".*", "^.*$", "^.*", ".*$", "^", "$")
_FEEDS = ("pod", "event", "change", "write")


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
    """The rules that a record must pass on its way from the root."""

    matches: tuple[Rule, ...] = ()
    drops: tuple[tuple[Location, Rule], ...] = ()

    def through(self, *matches: Rule) -> Self:
        return type(self)((*self.matches, *matches), self.drops)

    def past(self, *drops: tuple[Location, Rule]) -> Self:
        return type(self)(self.matches, (*self.drops, *drops))

    def matching(self) -> list[Sort]:
        """The sorts that can match all of its `match` rules."""
        return [sort for sort in _SORTS if all(can_match(rule, sort) for rule in self.matches)]

    def asked_for(self, *, compatible: bool) -> list[Sort]:
        """Those of `matching` that need no asking for, or that a rule asks for."""
        asked = frozenset().union(*(rule.asks_for for rule in self.matches))
        return [
            sort
            for sort in self.matching()
            if on_request(sort.source, sort.feed, sort.first, compatible) <= asked
        ]

    def dropped_by(self, sort: Sort) -> Location | None:
        """A rule that is sure to drop each such record that matches."""
        certain = frozenset().union(*map(_other_conditions, self.matches))
        for location, rule in self.drops:
            if can_match(rule, sort) and _other_conditions(rule) <= certain:
                return location
        return None


def matches_anything(rule: Rule) -> bool:
    """Whether there is any record that it can match."""
    return any(can_match(rule, sort) for sort in _SORTS)


def can_match(rule: Rule, sort: Sort) -> bool:
    return (
        admits(rule.source, sort.source)
        and admits(rule.type, sort.type)
        and rule.occurrences != ("repeats" if sort.first else "first")
        and (rule.min_count <= 1 or sort.source == "event")
        and all(text != NEVER for _, text in _other_conditions(rule))
    )


def _other_conditions(rule: Rule) -> frozenset[tuple[str, object]]:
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
