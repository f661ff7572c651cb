"""A Revision's conditions, and how Ready sums them up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from oarlock import Object
from oarlock.errors import one_line

READY = "Ready"
BUILD = "BuildSucceeded"
RESOURCES = "ResourcesAvailable"
CONTAINER = "ContainerHealthy"
ACTIVE = "Active"
AUTOSCALED = "Autoscaled"

NO_TRAFFIC = "NoTraffic"

_BEHIND_READY = (BUILD, RESOURCES, CONTAINER)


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
            "severity": "" if type_ in (READY, *_BEHIND_READY) else "Info",
        }
        return {name: value for name, value in entry.items() if value}


Conditions = Mapping[str, Condition]

TRUE = Condition("True")


def failed(reason: str, message: str) -> Condition:
    return Condition("False", reason, message)


def unknown(reason: str, message: str = "") -> Condition:
    return Condition("Unknown", reason, message)


def mirrored(source: Object, default_reason: str) -> Condition:
    """A failure that another object's condition reports."""
    return failed(str(source.get("reason") or default_reason), str(source.get("message") or ""))


def ready(conditions: Conditions) -> Condition:
    """The first False, else the first Unknown."""
    parts = [conditions[type_] for type_ in _BEHIND_READY if type_ in conditions]
    return min(parts, key=lambda part: ("False", "Unknown", "True").index(part.status))
