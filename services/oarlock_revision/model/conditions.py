"""A Revision's conditions, and how Ready sums them up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from oarlock.errors import one_line
from oarlock.keys import Object

READY = "Ready"
BUILD = "BuildSucceeded"
RESOURCES = "ResourcesAvailable"
CONTAINER = "ContainerHealthy"
ACTIVE = "Active"
AUTOSCALED = "Autoscaled"

# The reasons that one module gives and another looks for.
CONTAINER_MISSING = "ContainerMissing"
FAILED_CREATE = "FailedCreate"
NO_TRAFFIC = "NoTraffic"
RESOLVING_DIGESTS = "ResolvingDigests"
SCALED_TO_ZERO = "ScaledToZero"
SERVICE_TIMEOUT = "ServiceTimeout"

_READY_DEPENDS_ON = (BUILD, RESOURCES, CONTAINER)


@dataclass(frozen=True)
class Condition:
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""

    def entry(self, type_: str) -> Object:
        """As `status.conditions` holds it."""
        entry = {
            "type": type_,
            "status": self.status,
            "reason": one_line(self.reason, 200),
            "message": one_line(self.message),
            "severity": "" if type_ in (READY, *_READY_DEPENDS_ON) else "Info",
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
    """The first False, else the first Unknown."""
    parts = [conditions[type_] for type_ in _READY_DEPENDS_ON if type_ in conditions]
    return min(parts, key=lambda part: ("False", "Unknown", "True").index(part.status))
