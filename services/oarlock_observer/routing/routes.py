"""The whole routes file."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any, Self

from pydantic import Field, PrivateAttr, model_validator

from oarlock_observer.model.extras import is_first
from oarlock_observer.model.records import ON_REQUEST, Record
from oarlock_observer.routing.base import Config, Location, Mode, NestedError
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.routing.rules import REPEATS, Candidate, Reported, Route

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


@cache
def on_request(source: str, feed: str, first: bool, compatible: bool) -> frozenset[str]:
    """What the rules on the way to a receiver must ask for, if it is to get such a record."""
    needed = {feed} if feed in ON_REQUEST else set()
    if compatible and source != "event":
        needed.add(source)
    if compatible and not first:
        needed.add(REPEATS)
    return frozenset(needed)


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
    _mode: Mode = PrivateAttr()

    def model_post_init(self, context: Mode | None) -> None:
        self._mode = context or Mode()

    @cached_property
    def compatible(self) -> bool:
        """Whether it was read in the mode `exporter-compatible`."""
        return self._mode.compatible

    def receivers_of(
        self, record: Record, annotations: Mapping[str, str], reported: Reported | None = None
    ) -> set[str]:
        """`annotations` are the object's own, of which the record holds only the allowed ones."""
        if self.namespace and record.namespace not in ("", self.namespace):
            return set()
        candidate = self._candidate(record, annotations, reported)
        needed = on_request(record.source, record.feed, candidate.first, self.compatible)
        if not needed <= self.asks_for:
            return set()
        return self.route.receivers(candidate, needed) & self._names

    @cached_property
    def _names(self) -> frozenset[str]:
        """In compatible mode, a rule can name a receiver that is not there."""
        return frozenset(receiver.name for receiver in self.receivers)

    def _candidate(
        self, record: Record, annotations: Mapping[str, str], reported: Reported | None
    ) -> Candidate:
        if not (event := record.event):
            return Candidate(record, annotations, first=True, count=1, component="")
        first = reported.first if reported else is_first(record, None)
        count, component = max(1, event.count), event.component
        if reported and self.compatible:  # or a rule would match more than it used to
            count, component = reported.count if first else count, reported.component
        return Candidate(record, annotations, first, count, component)

    @cached_property
    def asks_for(self) -> frozenset[str]:
        """What any `match` rule asks for: sources, and REPEATS."""
        rules = self.route.rules()
        return frozenset().union(*(rule.asks_for for at, rule in rules if at[-2] == "match"))

    @cached_property
    def annotation_keys(self) -> frozenset[str]:
        return frozenset(key for _, rule in self.route.rules() for key in rule.annotations)

    @cached_property
    def needs_subjects(self) -> bool:
        """Whether a rule matches on the labels or annotations of what an Event is about."""
        rules = self.route.rules()
        return not self.omit_lookup and any(rule.labels or rule.annotations for _, rule in rules)

    def ignored_keys(self, receivers: Mapping[int, Receiver]) -> Iterator[tuple[Location, str]]:
        """The keys that are accepted for the exporter's sake, and why they do nothing."""
        for field, why in _IGNORED_KEYS.items():
            if getattr(self, field) is not None:
                yield (str(Routes.model_fields[field].alias),), why
        for index, receiver in () if self.compatible else receivers.items():
            for sink in ("elasticsearch", "opensearch"):
                config = getattr(receiver, sink)
                if config and config.use_event_id:
                    yield ("receivers", index, sink, "useEventID"), "a document has its record's id"
                if config and config.type:
                    yield ("receivers", index, sink, "type"), "documents have no type"

    @model_validator(mode="after")
    def _has_one_age(self) -> Self:
        if self.max_event_age_seconds and self.throttle_period:
            raise NestedError(
                "this is the old name of maxEventAgeSeconds: keep one", "throttlePeriod"
            )
        return self
