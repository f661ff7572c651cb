"""Which of a Configuration's Revisions are active, and which are parked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.pause import object_pause_reason
from oarlock.times import format_time
from oarlock_revision.decide.configuration.record import ConfigurationRecord, OwnedRevision
from oarlock_revision.model import names
from oarlock_revision.model.route_record import Kept, kept_by

_TIME_TO_STOP = timedelta(seconds=30)
"""Pods that are still ready this long after the scale to 0 are being kept, as by a freeze."""


@dataclass(frozen=True)
class Need:
    """Why a Revision must be active."""

    reason: str
    routes: frozenset[str] = frozenset()
    until: datetime | None = None
    """When a Route's drain of it ends."""


class Demand:
    """What the Routes and the Configuration ask of its Revisions, at one moment."""

    def __init__(
        self, name: str, record: ConfigurationRecord, routes: Iterable[Object], now: datetime
    ) -> None:
        self.now = now
        self._record = record
        self._kept: Mapping[str, Kept] = {r["metadata"]["name"]: kept_by(r, now) for r in routes}
        self.followers = frozenset(
            route for route, kept in self._kept.items() if name in kept.configurations
        )
        """The Routes that follow the latest ready Revision."""

    def need_for(self, revision: OwnedRevision) -> Need | None:
        """None if it should be parked."""
        name, record = revision.name, self._record
        ends = {route: k.revisions[name] for route, k in self._kept.items() if name in k.revisions}
        if name in (record.latest_ready, record.latest_created):
            ends |= dict.fromkeys(self.followers)
        routes = frozenset(ends)
        until = min(filter(None, ends.values()), default=None)
        if name == record.latest_created and not revision.was_ready:
            return Need("it is the latest, and has yet to be ready", routes, until)
        if routes:
            verb = "is draining from" if all(ends.values()) else "is a target of"
            return Need(f"it {verb} the Route {', '.join(sorted(routes))}", routes, until)
        starting = not (revision.was_ready or revision.has_failed or revision.is_parked)
        if starting and revision.generation > record.ready_generation:
            return Need("it is newer than the latest ready, and still starting")
        return None


def is_stopping(revision: OwnedRevision, now: datetime) -> bool:
    """Whether it is parked, and has ready pods that are about to go.

    Woken now, it would look fit for traffic just as they stop.
    """
    ignores_label = (
        names.SERVING_STATE in annotations(revision.object)
        or object_pause_reason(revision.object)
        or revision.has_failed
    )
    if ignores_label or not (revision.is_parked and revision.ready_pods):
        return False
    deadline = stop_deadline(revision)
    return not deadline or now < deadline


def stop_deadline(revision: OwnedRevision) -> datetime | None:
    """When the wait for its old pods ends."""
    return revision.scaled_down + _TIME_TO_STOP if revision.scaled_down else None


def state_patch(state: str, routes: frozenset[str], now: datetime) -> Object:
    patch = routes_patch(routes)
    patch["metadata"]["labels"] = {names.ROUTING_STATE_LABEL: state}
    patch["metadata"]["annotations"][names.ROUTING_STATE_MODIFIED] = format_time(now)
    return patch


def routes_patch(routes: frozenset[str]) -> Object:
    return {"metadata": {"annotations": {names.ROUTES: ",".join(sorted(routes)) or None}}}
