"""Reading the routes file, and naming every fault in it with its place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from oarlock.errors import InvalidInput, suggestion
from oarlock_observer.routing.base import Mode
from oarlock_observer.routing.document import Document
from oarlock_observer.routing.receivers import MISSING_SINKS, SINKS, Receiver
from oarlock_observer.routing.routes import Routes
from oarlock_observer.routing.rules import Route
from oarlock_observer.routing.secrets import hider
from oarlock_observer.routing.source import Finding, Source
from oarlock_observer.routing.validation import Validation
from oarlock_observer.routing.variables import UNKNOWN, expand

_EXPORTERS_CHOICE = (
    *("webhook", "file", "syslog", "stdout", "elasticsearch", "opensearch"),
    *("opsgenie", "slack", "teams", "loki"),
)
"""Of a receiver's several sinks, kubernetes-event-exporter uses the one that is first here."""


class BadRoutes(InvalidInput):
    """The routes file has faults. Its text is one line for each."""

    def __init__(self, faults: Sequence[Finding]) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


class Reading:
    """As much of a file as is valid, and everything that is wrong with the rest."""

    def __init__(self, source: Source, environ: Mapping[str, str], mode: Mode) -> None:
        self._expansion = expand(source, environ, mode)
        self.document = Document(self._expansion.source, mode)
        self.unset_variables = self._expansion.unset
        self.names: dict[str, int] = {}
        """The index of each receiver that has a name, valid or not."""
        self.incomplete: set[int] = set()
        """Offline, the index of each receiver that uses a variable which is not set."""
        self.hide = hider(self.document, self._expansion.values)
        """Takes the file's secrets out of a text."""
        self.routes = Routes() if self.document.value is None else self._read()

    @property
    def loads(self) -> bool:
        return all(finding.level != "error" for finding in self.document.findings)

    def result(self) -> tuple[Routes, list[str]]:
        """The routes, and warnings about them. Raises BadRoutes."""
        findings = self.findings()
        if faults := [finding for finding in findings if finding.level == "error"]:
            raise BadRoutes(sorted(faults, key=lambda fault: fault.line))
        return self.routes, list(map(str, findings))

    def findings(self) -> list[Finding]:
        found = dict.fromkeys((*self._expansion.findings, *self.document.findings))
        return [
            replace(each, key=self.hide(each.key), message=self.hide(each.message))
            for each in found
        ]

    def _read(self) -> Routes:
        """Each part by itself, so that a fault in one hides nothing in another."""
        document = self.document
        assert document.value is not None
        receivers = self._read_receivers()
        route = self._read_route()
        document.value = document.value | {"route": None, "receivers": None}
        rest = Validation(document, Routes, ()).run()
        routes = rest or Routes.model_validate({}, context=document.mode)
        routes = routes.model_copy(update={"route": route, "receivers": tuple(receivers.values())})
        for location, why in routes.ignored_keys(receivers):
            document.report("note", location, f"has no effect: {why}")
        return routes

    def _read_receivers(self) -> dict[int, Receiver]:
        """The valid ones, by their index in the file."""
        document, given = self.document, self.document.at(("receivers",))
        if not isinstance(given, list | None):
            document.report("error", ("receivers",), "expected a list")
            return {}
        receivers = {}
        for index in range(len(given or ())):
            self._note_name(index)
            if UNKNOWN in str(document.at(("receivers", index))):
                self.incomplete.add(index)
            if self._choose_sink(index) and (
                receiver := Validation(document, Receiver, ("receivers", index)).run()
            ):
                receivers[index] = receiver
        receivers = {at: each for at, each in receivers.items() if self.names.get(each.name) == at}
        files: dict[Path, int] = {}
        for index, receiver in receivers.items():
            file = receiver.regular_file
            if file and UNKNOWN not in str(file) and files.setdefault(file, index) != index:
                message = f"another receiver writes to {file}"
                document.report("error", ("receivers", index, "file"), message)
        return receivers

    def _note_name(self, index: int) -> None:
        location = ("receivers", index, "name")
        if isinstance(name := self.document.at(location), str):
            if name in self.names and UNKNOWN not in name:
                message = f"another receiver is named {name!r}"
                self.document.tolerate(location, message, "only the last one is used")
            self.names[name] = index

    def _choose_sink(self, index: int) -> bool:
        """Leave the receiver one sink. Returns false if it has none that can be validated."""
        document, location = self.document, ("receivers", index)
        if not isinstance(keys := document.at(location), dict):
            return True
        known = {field.alias for field in Receiver.model_fields.values()}
        sinks = [sink for sink in SINKS if sink in keys]
        # With no sink, any unknown key is likely to have been meant as one.
        missing = [key for key in keys if key not in known and (key in MISSING_SINKS or not sinks)]
        for key in missing:
            document.report("error", (*location, key), Receiver.unknown_key_message(key))
            del keys[key]
        given = [sink for sink in _EXPORTERS_CHOICE if keys.get(sink) is not None]
        if document.mode.compatible and given:
            for sink in _EXPORTERS_CHOICE:
                if sink != given[0] and keys.pop(sink, None) is not None:
                    effect = f"only {given[0]} is used"
                    document.tolerate((*location, sink), "a receiver has one sink", effect)
        return bool(sinks) or not missing

    def _read_route(self) -> Route:
        document = self.document
        if document.at(("route",)) is None:
            return Route()
        route = Validation(document, Route, ("route",)).run() or Route()
        if any(UNKNOWN in name for name in self.names):
            return route
        defined = f"; defined: {', '.join(self.names) or 'none'}"
        for location, rule in route.rules("route"):
            if (name := rule.receiver) and name not in self.names and UNKNOWN not in name:
                message = f"unknown receiver {name!r}{suggestion(name, self.names) or defined}"
                document.tolerate((*location, "receiver"), message, "the rule sends nothing")
        return route
