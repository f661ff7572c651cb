"""The parts of objects that facts are parsed from. A wrong type makes an object malformed."""

from collections.abc import Iterable
from datetime import datetime

import msgspec


class Shape(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Takes the fields that it names from an object, and ignores the others."""


class Metadata(Shape, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    annotations: dict[str, str] = msgspec.field(default_factory=dict)


class Condition(Shape, frozen=True):
    type: str = ""
    status: str = "Unknown"
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None

    @property
    def cause(self) -> str:
        if self.message and self.reason:
            return f"{self.message} ({self.reason})"
        return self.message or self.reason


def condition_of(conditions: Iterable[Condition], type_: str) -> Condition:
    """One that is absent is Unknown."""
    return next((each for each in conditions if each.type == type_), Condition(type=type_))
