"""The whole routes file."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from oarlock.errors import suggestion
from oarlock_observer.model.records import Record
from oarlock_observer.routing.base import Config, Location, NestedError
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.routing.rules import Route

_IGNORED_KEYS = {
    "max_event_age_seconds": "no Event is discarded for its age",
    "throttle_period": "no Event is discarded for its age",
    "cache_size": "subjects come from the gateway's cache",
    "kube_qps": "subjects come from the gateway's cache",
    "kube_burst": "subjects come from the gateway's cache",
    "leader_election": "there is one observer, on one volume",
    "metrics_name_prefix": "metrics have fixed names",
    "log_level": "use the setting log-level",
    "log_format": "logs are JSON",
}


class Routes(Config):
    route: Route = Field(default_factory=Route)
    receivers: tuple[Receiver, ...] = ()
    namespace: str = ""
    cluster_name: str = ""
    omit_lookup: bool = False
    max_event_age_seconds: int | None = None
    throttle_period: int | None = None
    cache_size: int | None = None
    kube_qps: float | None = Field(default=None, alias="kubeQPS")
    kube_burst: int | None = None
    leader_election: dict[str, Any] | None = None
    metrics_name_prefix: str | None = None
    log_level: str | None = None
    log_format: str | None = None

    def receivers_of(self, record: Record, annotations: Mapping[str, str]) -> set[str]:
        if self.namespace and record.namespace not in ("", self.namespace):
            return set()
        return self.route.receivers(record, annotations)

    @cached_property
    def annotation_keys(self) -> frozenset[str]:
        return frozenset(key for _, rule in self.route.rules() for key in rule.annotations)

    @cached_property
    def needs_subjects(self) -> bool:
        """Whether a rule matches on the labels or annotations of what an Event is about."""
        rules = self.route.rules()
        return not self.omit_lookup and any(rule.labels or rule.annotations for _, rule in rules)

    def ignored_keys(self) -> Iterator[tuple[Location, str]]:
        """The keys that are accepted for the exporter's sake, and why they do nothing."""
        for field, why in _IGNORED_KEYS.items():
            if getattr(self, field) is not None:
                yield (str(Routes.model_fields[field].alias),), why
        for index, receiver in enumerate(self.receivers):
            for sink in ("elasticsearch", "opensearch"):
                config = getattr(receiver, sink)
                if config and config.use_event_id:
                    yield ("receivers", index, sink, "useEventID"), "a document has its record's id"
                if config and config.type:
                    yield ("receivers", index, sink, "type"), "documents have no type"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.max_event_age_seconds and self.throttle_period:
            raise NestedError(
                "this is the old name of maxEventAgeSeconds: keep one", "throttlePeriod"
            )
        names: dict[str, int] = {}
        files: dict[Path, int] = {}
        for index, receiver in enumerate(self.receivers):
            name, file = receiver.name, receiver.regular_file
            if names.setdefault(name, index) != index:
                raise NestedError(f"another receiver is named {name!r}", "receivers", index, "name")
            if file and files.setdefault(file, index) != index:
                raise NestedError(f"another receiver writes to {file}", "receivers", index, "file")
        for location, rule in self.route.rules("route"):
            if rule.receiver and rule.receiver not in names:
                defined = ", ".join(names) or "none"
                hint = suggestion(rule.receiver, names) or f"; defined: {defined}"
                raise NestedError(
                    f"unknown receiver {rule.receiver!r}{hint}", *location, "receiver"
                )
        return self
