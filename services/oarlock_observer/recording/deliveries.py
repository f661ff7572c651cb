"""Putting new records on the backlogs of the receivers that their routes choose."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oarlock_observer.decide.extras import kept_annotations
from oarlock_observer.model.extras import Annotations, Extras
from oarlock_observer.model.records import Record
from oarlock_observer.recording.batch import RecordingPolicy
from oarlock_observer.routing.needs import reported
from oarlock_observer.store import extras, outbox


class Routable(NamedTuple):
    """What routes and payloads may use beside a record."""

    matchable: Mapping[str, str] = {}
    """The subject's annotations that a rule names."""
    extras: Extras | None = None
    annotations: Annotations | None = None


def queue_deliveries(
    db: sqlite3.Connection, policy: RecordingPolicy, records: Iterable[tuple[Record, Routable]]
) -> set[str]:
    """Returns the receivers that have new work."""
    routes = policy.routes
    throttles = {receiver.name: receiver.throttle for receiver in routes.receivers}
    if not throttles:  # there are no receivers
        return set()
    chosen = [
        (record, it, routes.receivers_of(record, it.matchable, reported(record, it.extras)))
        for record, it in records
    ]
    # Before any is held, since a later repeat takes the annotations of a held one away.
    _keep_annotations(db, policy, chosen)
    deliveries = [
        (name, record.seq)
        for record, _, names in chosen
        for name in names
        if not (throttles[name] and outbox.hold_if_repeat(db, name, record, throttles[name]))
    ]
    outbox.enqueue(db, deliveries)
    return {name for *_, names in chosen for name in names}


def _keep_annotations(
    db: sqlite3.Connection,
    policy: RecordingPolicy,
    chosen: Iterable[tuple[Record, Routable, set[str]]],
) -> None:
    rows: list[tuple[int, str, Annotations]] = []
    for record, it, names in chosen:
        if it.annotations and (needing := names & policy.needs.annotations):
            kept = Annotations(
                kept_annotations(it.annotations.event, policy.omit_annotations),
                kept_annotations(it.annotations.subject, policy.omit_annotations),
            )
            if kept.event or kept.subject:
                rows += [(record.seq, name, kept) for name in needing]
    extras.add_annotations(db, rows)
