"""What a Route's status remembers, and which Revisions the Route therefore keeps active."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock.times import format_time, parse_time
from oarlock_revision.model.names import OARLOCK
from oarlock_revision.model.traffic import Target

MOVING_TO = OARLOCK + "moving-to"
DRAINING = OARLOCK + "draining"
_SHORT_OF_PODS = OARLOCK + "short-of-pods"
_PUBLISHED = OARLOCK + "published"

KEPT_FIELDS = ("metadata.deletionTimestamp", "spec", "status.traffic", "status.annotations")
"""All that `kept_by` reads of a Route."""

Routing = tuple[Target, ...]
"""Targets that each have their Revision."""


@dataclass(frozen=True)
class RouteRecord:
    settled: Routing = ()
    """`status.traffic`: where the last move that was seen to finish left the traffic."""
    moving_to: Routing = ()
    """The move under way. It is stored before anything points at its Revisions."""
    draining: Mapping[str, datetime | None] = field(default_factory=dict)
    """The Revisions that lose their traffic, each with the end of its drain once that has begun."""
    short_of_pods: Mapping[str, datetime | None] = field(default_factory=dict)
    """The Revisions that are Ready but below their floor, and since when a move has waited."""
    published: bool = False
    """HTTPRoutes may exist. They are found again after the operator takes the Gateway away."""

    @classmethod
    def of(cls, route: Object) -> "RouteRecord":
        stored = dig(route, "status", "annotations", default={})
        name = route["metadata"]["name"]
        moving_to: list[Object] = []
        with contextlib.suppress(msgspec.DecodeError):
            moving_to = msgspec.json.decode(stored.get(MOVING_TO, "[]"), type=list[Object])
        return cls(
            settled=_routing(dig(route, "status", "traffic", default=()), name),
            moving_to=_routing(moving_to, name),
            draining=_parse_times(stored.get(DRAINING, "")),
            short_of_pods=_parse_times(stored.get(_SHORT_OF_PODS, "")),
            published=_PUBLISHED in stored,
        )

    @property
    def revisions(self) -> set[str]:
        """Every Revision that one of the Route's Services or HTTPRoutes may point at."""
        return revisions_of(self.settled + self.moving_to) | set(self.draining)

    def annotations(self) -> dict[str, str]:
        """Our entries of `status.annotations`. An empty one should be absent."""
        moving_to = msgspec.json.encode(entries_of(self.moving_to)).decode()
        return {
            MOVING_TO: moving_to if self.moving_to else "",
            DRAINING: _format_times(self.draining),
            _SHORT_OF_PODS: _format_times(self.short_of_pods),
            _PUBLISHED: "true" if self.published else "",
        }


@dataclass(frozen=True)
class Kept:
    revisions: Mapping[str, datetime | None]
    """By name. One that is only draining has the time at which that ends."""
    configurations: frozenset[str]
    """Those whose latest ready Revision it follows."""


def kept_by(route: Object, now: datetime) -> Kept:
    """What must stay active for this Route's sake. Even an invalid spec keeps what it names."""
    if is_terminating(route):
        return Kept({}, frozenset())
    record = RouteRecord.of(route)
    entries = dig(route, "spec", "traffic", default=())
    draining = {name: end for name, end in record.draining.items() if not end or end > now}
    named = {entry.get("revisionName") for entry in entries}
    named |= revisions_of(record.settled + record.moving_to)
    return Kept(
        draining | dict.fromkeys(filter(None, named)),
        frozenset(filter(None, (entry.get("configurationName") for entry in entries))),
    )


def revisions_of(routing: Routing) -> set[str]:
    return {target.revision for target in routing}


def entries_of(routing: Routing) -> list[Object]:
    """All that the status holds of it. Two routings are the same if these are."""
    return [target.status_entry() for target in routing]


def _routing(entries: Iterable[Object], route_name: str) -> Routing:
    """A status does not say which Configuration was followed, so the Route's name stands in."""
    return tuple(
        Target(
            percent=entry.get("percent") or 0,
            tag=entry.get("tag") or "",
            revision=entry["revisionName"],
            configuration=route_name if entry.get("latestRevision") else "",
        )
        for entry in entries
        if entry.get("revisionName")
    )


def _parse_times(text: str) -> dict[str, datetime | None]:
    """From `a=2026-01-01T00:00:00Z b`."""
    times: dict[str, datetime | None] = {}
    for item in text.split():
        name, _, moment = item.partition("=")
        times[name] = None
        with contextlib.suppress(InvalidInput):
            times[name] = parse_time(moment)
    return times


def _format_times(times: Mapping[str, datetime | None]) -> str:
    ordered = sorted(times.items())
    return " ".join(f"{name}={format_time(at)}" if at else name for name, at in ordered)
