"""What loads, but will never do what it seems to say."""

import re

from oarlock_observer.checking.patterns import hopeless_patterns, is_known, own_reasons
from oarlock_observer.checking.reach import Way
from oarlock_observer.routing.base import Location
from oarlock_observer.routing.document import key_path
from oarlock_observer.routing.loading import Reading
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.routing.rules import REPEATS, Route, Rule
from oarlock_observer.routing.templated import templates_in
from oarlock_observer.routing.variables import UNKNOWN

_HELM_ESCAPE = re.compile(r"""\{\{-? *(?:printf +)?["`] *\{\{""")


class Lints:
    """Adds its warnings to the findings of a reading."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._routes = reading.routes
        self._reached: set[str] = set()

    def run(self) -> None:
        if self._reading.document.value is None:
            return
        self._check_route(self._routes.route, ("route",), Way())
        if not self._reading.names:
            self._warn(("receivers",), "there are none, so nothing is sent")
        if not any(UNKNOWN in name for name in self._reached):
            self._check_receivers()
        for receiver in self._routes.receivers:
            self._check_sink(receiver, ("receivers", self._reading.names[receiver.name]))

    def _warn(self, location: Location, message: str) -> None:
        self._reading.document.report("warning", location, message)

    def _check_receivers(self) -> None:
        named = {rule.receiver for at, rule in self._routes.route.rules() if at[-2] == "match"}
        for name, index in self._reading.names.items():
            if name not in self._reached and UNKNOWN not in name:
                why = "its rules never send" if name in named else "no match rule names it"
                self._warn(("receivers", index), f"nothing reaches the receiver {name!r}: {why}")

    def _check_sink(self, receiver: Receiver, location: Location) -> None:
        if key := receiver.empty_credential:
            self._warn((*location, receiver.kind, key), "it is empty, so nothing can be sent")
        layout = getattr(getattr(receiver, receiver.kind), "layout", None)
        if self._routes.compatible and layout == {}:
            message = "as in the exporter, an empty one sends {} for each Event; remove the key"
            self._warn((*location, receiver.kind, "layout"), message)
        if any(_HELM_ESCAPE.search(template.text) for template in templates_in(receiver)):
            self._warn(
                (*location, receiver.kind),
                "a template here is escaped for Helm, and would be sent as text; if your chart "
                "unescapes it, check the output of helm template instead",
            )

    def _check_route(self, route: Route, location: Location, way: Way) -> None:
        drops = [((*location, "drop", index), rule) for index, rule in enumerate(route.drop)]
        way = way.past(drops)
        for at, rule in drops:
            self._check_rule(rule, at, way)
            if rule.receiver:
                self._warn((*at, "receiver"), "a drop rule sends nothing; put this under match")
        if route.drop and not (route.match or route.routes):
            self._warn(
                (*location, "drop"),
                "has no effect: a drop holds for its own route, not for those beside it",
            )
        for index, rule in enumerate(route.match):
            at, to_rule = (*location, "match", index), way.through(rule)
            self._check_rule(rule, at, to_rule)
            if rule.receiver:
                self._check_reach(rule, at, to_rule)
            elif not route.routes and not _is_unknown(rule):
                self._warn(
                    at,
                    "has no effect: it names no receiver, and does not narrow the rules beside it; "
                    "put a receiver and its conditions after one dash",
                )
        to_children = way.through(*route.match)
        for index, child in enumerate(route.routes):
            self._check_route(child, (*location, "routes", index), to_children)

    def _check_rule(self, rule: Rule, location: Location, way: Way) -> None:
        routes = self._routes
        for key, why in hopeless_patterns(rule):
            self._warn((*location, key), why)
        if routes.omit_lookup and (rule.labels or rule.annotations):
            key = "labels" if rule.labels else "annotations"
            self._warn((*location, key), "never matches an Event, since omitLookup is set")
        if rule.min_count > 1 and self._sees_no_repeats(rule, location, way):
            self._warn(
                (*location, "minCount"),
                "seldom matches, since only first occurrences get here; "
                "to get repeats, give the match rule occurrences: all",
            )
        if routes.compatible and is_known(rule.name):
            message = "the exporter ignored this key; here it must match the object's name"
            if location[-2] == "drop":
                self._warn((*location, "name"), f"{message}, so more is sent than before")
            else:
                self._reading.document.report("note", (*location, "name"), message)

    def _sees_no_repeats(self, rule: Rule, location: Location, way: Way) -> bool:
        compatible = self._routes.compatible
        if location[-2] == "match" and rule.receiver:
            return all(sort.first for sort in way.asked_for(compatible=compatible))
        return rule.occurrences == "first" or (compatible and REPEATS not in self._routes.asks_for)

    def _check_reach(self, rule: Rule, location: Location, way: Way) -> None:
        sorts = way.asked_for(compatible=self._routes.compatible)
        drops = [way.dropped_by(sort) for sort in sorts]
        if None in drops:
            self._reached.add(rule.receiver)
            if not way.has_unknown_source:
                self._check_reasons(rule, location, {sort.source for sort in sorts})
        elif drops:
            culprits = " and ".join(dict.fromkeys(key_path(at) for at in drops if at))
            self._warn(location, f"never sends: all that it matches is dropped by {culprits}")
        elif way.sorts:
            self._warn(location, "never sends: it matches only sources that no rule names in full")
        elif not way.has_hopeless_rule:  # or else that rule has its own warning
            self._warn(location, "never sends: no record can match both it and the rules above it")

    def _check_reasons(self, rule: Rule, location: Location, sources: set[str]) -> None:
        """`sources` are those of the records that can get to the rule."""
        for reason, source in own_reasons(rule):
            if source not in sources:
                message = f"{reason!r} never matches: it needs a rule with source: {source}"
                self._warn((*location, "reason"), message)


def _is_unknown(rule: Rule) -> bool:
    """Whether it had a fault, such as a misspelt `receiver`."""
    return bool(rule.message) and not is_known(rule.message)
