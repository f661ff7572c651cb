"""What the receivers of a routes file need to have kept beside a record."""

from typing import NamedTuple

from oarlock_observer.model.extras import Extras, is_first
from oarlock_observer.model.records import Record
from oarlock_observer.payload.context import reads_annotations, reads_subject
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.routing.routes import Routes
from oarlock_observer.routing.rules import Reported
from oarlock_observer.routing.templated import templates_in


class Needs(NamedTuple):
    subjects: bool
    """The subject of each Event must be looked up, whatever its kind."""
    annotations: frozenset[str]
    """The receivers that are sent annotations."""


def needs_of(routes: Routes) -> Needs:
    subjects = routes.compatible and routes.needs_subjects
    annotations = set()
    for receiver in routes.receivers:
        templates = list(templates_in(receiver))
        whole = routes.compatible and _sends_payload(receiver)
        subjects = subjects or whole or any(map(reads_subject, templates))
        own = routes.compatible and _sends_events_metadata(receiver)
        if whole or own or any(map(reads_annotations, templates)):
            annotations.add(receiver.name)
    return Needs(subjects and not routes.omit_lookup, frozenset(annotations))


def _sends_payload(receiver: Receiver) -> bool:
    return any(getattr(config, "sends_payload", False) for _, config in receiver)


def _sends_events_metadata(receiver: Receiver) -> bool:
    """The exporter's text for Teams has the Event's own metadata, and nothing of its subject."""
    teams = receiver.teams
    return bool(teams and not teams.layout and teams.sends_text(compatible=True))


def reported(record: Record, extras: Extras | None) -> Reported | None:
    """How an Event was written, for rules. None for a record of another source."""
    if not (event := record.event):
        return None
    count = extras.timing.count if extras and extras.timing else event.count
    component = extras.component if extras and extras.component is not None else event.component
    return Reported(is_first(record, extras), count, component)
