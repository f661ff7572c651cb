"""Conditions, and the status that holds them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from oarlock.keys import Object
from oarlock.objects import stamp_conditions
from oarlock.resources.model import Model


class Condition(Model):
    """One aspect of an object's state."""

    model_config = ConfigDict(frozen=True)

    type: str
    """The aspect, such as Ready."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str = ""
    """Why, as one CamelCase word for programs."""
    message: str = ""
    """Why, in words."""
    last_transition_time: datetime | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the object that this was judged from."""

    @classmethod
    def true(cls, type_: str, reason: str, message: str = "") -> Self:
        """A condition that holds."""
        return cls(type=type_, status="True", reason=reason, message=message)

    @classmethod
    def false(cls, type_: str, reason: str, message: str = "") -> Self:
        """A condition that does not hold."""
        return cls(type=type_, status="False", reason=reason, message=message)

    @classmethod
    def unknown(cls, type_: str, reason: str, message: str = "") -> Self:
        """A condition that cannot be judged yet."""
        return cls(type=type_, status="Unknown", reason=reason, message=message)


_BY_TYPE: dict[str, Any] = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}


class Status(Model):
    """The base of a typed kind's status. `ctx.set_status` keeps both its fields right."""

    observed_generation: int | None = None
    """The generation of the object that this status describes."""
    conditions: list[Condition] = Field(default_factory=list, json_schema_extra=_BY_TYPE)
    """The aspects of the object's state, one of each type."""

    def condition(self, type_: str) -> Condition | None:
        """The condition of this type."""
        return next((entry for entry in self.conditions if entry.type == type_), None)


def with_conditions(
    obj: Object, entries: Iterable[Object], judged: Sequence[Object], now: datetime
) -> list[Object]:
    """`entries`, with each `judged` one in the place of its type or at the end.

    Those get the object's generation, and a time that moves only when their status does.
    """
    generation = obj["metadata"].get("generation")
    observed = {"observedGeneration": generation} if generation else {}
    stamped = stamp_conditions(obj, [entry | observed for entry in judged], now)
    return list({entry["type"]: entry for entry in (*entries, *stamped)}.values())
