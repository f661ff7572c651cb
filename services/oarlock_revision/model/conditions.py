"""Conditions, how Ready sums them up, and the status that holds them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, stamp_conditions

READY = "Ready"
BUILD = "BuildSucceeded"
RESOURCES = "ResourcesAvailable"
CONTAINER = "ContainerHealthy"
ACTIVE = "Active"
AUTOSCALED = "Autoscaled"

# The reasons that one module gives and another looks for.
CONTAINER_MISSING = "ContainerMissing"
FAILED_CREATE = "FailedCreate"
INVALID_SPEC = "InvalidSpec"
METRIC_UNSUPPORTED = "MetricUnsupported"
NO_TRAFFIC = "NoTraffic"
NOT_OWNED = "NotOwned"
RESOLVING_DIGESTS = "ResolvingDigests"
SCALED_TO_ZERO = "ScaledToZero"
SERVICE_TIMEOUT = "ServiceTimeout"

_READY_DEPENDS_ON = (BUILD, RESOURCES, CONTAINER)


@dataclass(frozen=True)
class Condition:
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""

    def __str__(self) -> str:
        """The cause, for a sentence."""
        if self.message and self.reason:
            return f"{self.message} ({self.reason})"
        return self.message or self.reason

    def entry(self, type_: str) -> Object:
        """As `status.conditions` holds it."""
        entry = {
            "type": type_,
            "status": self.status,
            "reason": one_line(self.reason, 200),
            "message": one_line(self.message),
            "severity": "Info" if type_ in (ACTIVE, AUTOSCALED) else "",
        }
        return {name: value for name, value in entry.items() if value}


Conditions = Mapping[str, Condition]
"""By type."""

TRUE = Condition("True")


def failed(reason: str, message: str) -> Condition:
    return Condition("False", reason, message)


def unknown(reason: str, message: str = "") -> Condition:
    return Condition("Unknown", reason, message)


def failure_from(source: Object, default_reason: str) -> Condition:
    """A failure that another object's condition reports."""
    return failed(str(source.get("reason") or default_reason), str(source.get("message") or ""))


def ready_condition(conditions: Conditions) -> Condition:
    """A Revision's."""
    return _worst(conditions[type_] for type_ in _READY_DEPENDS_ON if type_ in conditions)


def sum_up(parts: Iterable[Condition]) -> Condition:
    """The worst part. If all are True, it takes none of their reasons."""
    return _worst([TRUE, *parts])


def _worst(parts: Iterable[Condition]) -> Condition:
    """The first False, else the first Unknown."""
    return min(parts, key=lambda part: ("False", "Unknown", "True").index(part.status))


def stored_condition(obj: Object | None, type_: str = READY) -> Condition:
    """What an object's status says. A condition that it lacks is Unknown."""
    entry = condition(obj, type_) or {}
    cause = entry.get("reason") or "", entry.get("message") or ""
    if entry.get("status") in ("True", "False"):
        return Condition(entry["status"], *cause)
    return unknown(*cause)


def is_observed(obj: Object) -> bool:
    """Whether its status is about its present spec."""
    return bool(dig(obj, "status", "observedGeneration") == obj["metadata"].get("generation", 1))


def status_with(obj: Object, conditions: Conditions, fields: Object, now: datetime) -> Object:
    """The whole status of a Service, Configuration or Route, for `ctx.set_status`.

    Unless it is given, Ready sums up `conditions` in their order. Empty fields are left out, and a
    condition's time moves only with its status, so that an unchanged status is not written.
    """
    every = {READY: sum_up(conditions.values()), **conditions}
    entries = [every[type_].entry(type_) for type_ in sorted(every)]
    return {
        "observedGeneration": obj["metadata"]["generation"],
        "conditions": stamp_conditions(obj, entries, now),
        **{name: value for name, value in fields.items() if value},
    }
