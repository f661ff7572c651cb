"""What a Service's reconcile has found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import controller_of
from oarlock_revision.decide.leftovers import is_about_to_go
from oarlock_revision.decide.service.spec import ServiceSpec
from oarlock_revision.model.conditions import (
    FAILED_CREATE,
    NOT_OWNED,
    Condition,
    failed,
    is_observed,
    stored_condition,
    unknown,
)
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.route_record import RouteRecord, Routing
from oarlock_revision.model.traffic import merged

OUT_OF_DATE = "OutOfDate"


@dataclass(frozen=True)
class Child:
    """The Configuration or the Route."""

    kind: str
    owned: Object | None = None
    """None unless it exists and the Service controls it."""
    obstacle: Condition | None = None
    """Why it cannot be written as the Service asks."""

    @classmethod
    def of(cls, service: Object, kind: str, found: Object | None) -> "Child":
        if not found:
            return cls(kind)
        name = service["metadata"]["name"]
        if is_about_to_go(found, service):
            message = f"an earlier {kind} {name} is being deleted, and will then be made again"
            # Knative leaves one on a Route, which nothing takes off once Knative is gone.
            if finalizers := dig(found, "metadata", "finalizers"):
                message += f"; it waits for its finalizer {finalizers[0]}"
            return cls(kind, obstacle=unknown(OUT_OF_DATE, message))
        if dig(controller_of(found), "uid") != service["metadata"]["uid"]:
            problem = f"the {kind} {name} exists and is not controlled by this Service"
            return cls(kind, obstacle=failed(NOT_OWNED, f"{problem}: delete it, or rename this"))
        return cls(kind, found)

    @property
    def has_caught_up(self) -> bool:
        """Its status is about what the Service asks of it."""
        return bool(self.owned and not self.obstacle and is_observed(self.owned))

    @property
    def is_refused(self) -> bool:
        """The API server would not take our write."""
        return bool(self.obstacle and self.obstacle.reason == FAILED_CREATE)

    @property
    def ready(self) -> Condition:
        if self.has_caught_up:
            return stored_condition(self.owned)
        return self.obstacle or unknown(OUT_OF_DATE, f"the {self.kind} has yet to catch up")

    @property
    def status(self) -> Object:
        status: Object = dig(self.owned, "status", default={})
        return status


@dataclass(frozen=True)
class Observed:
    configuration: Child
    route: Child
    spec: ServiceSpec | None = None
    invalid: InvalidSpec | None = None
    """Why there is no `spec`."""
    revisions: Mapping[str, Object] = field(default_factory=dict)
    """Those of `revision_names` that exist, and are not being deleted."""

    @property
    def latest_created(self) -> str:
        return str(self.configuration.status.get("latestCreatedRevisionName", ""))

    @property
    def latest_ready(self) -> str:
        return str(self.configuration.status.get("latestReadyRevisionName", ""))

    @property
    def wanted(self) -> Routing:
        """Where the traffic should be. A target has no Revision until one has been ready."""
        targets = self.spec.targets if self.spec else []
        return tuple(merged(target.resolved(self.latest_ready) for target in targets))

    @property
    def record(self) -> RouteRecord:
        return RouteRecord.of(self.route.owned) if self.route.owned else RouteRecord()

    @property
    def revision_names(self) -> list[str]:
        """The Revisions that are waited for, and then those that serve."""
        routed = (target.revision for target in self.wanted + self.record.settled)
        return list(filter(None, dict.fromkeys([self.latest_created, *routed])))
