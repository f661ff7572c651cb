"""A fact that a change shows, and the record that is made of it."""

from datetime import datetime
from typing import NamedTuple

from oarlock_observer.model.records import (
    SCHEMA,
    Cluster,
    Details,
    FieldChange,
    Occurrence,
    Record,
    Reference,
    Source,
    Subject,
    digest,
)


class Fact(NamedTuple):
    """What a change shows: the part of a record that depends on no setting and no other object."""

    reason: str
    message: str
    time: datetime | None = None
    """None means when it was observed."""
    type: str = "Normal"
    container: str = ""
    details: Details | None = None
    discriminator: str = ""
    """Tells it from the object's other facts with this reason and container.

    It goes into the id, which every observer must compute alike, so it never comes from a clock.
    """
    event: Occurrence | None = None
    manager: str = ""
    changes: tuple[FieldChange, ...] = ()


def severity(warning: bool) -> str:
    return "Warning" if warning else "Normal"


def make_record(
    cluster: Cluster,
    source: Source,
    about: Reference,
    subject: Subject,
    fact: Fact,
    *,
    now: datetime,
    backfilled: bool = False,
) -> Record:
    """A record that has no `seq` yet."""
    uid = fact.event.uid if fact.event else about.uid
    identity = (cluster.uid or cluster.name, uid, fact.reason, fact.container, fact.discriminator)
    details = {key: value for key, value in (fact.details or {}).items() if value != ""}
    if subject.omitted:
        details["omittedKeys"] = subject.omitted
    return Record(
        schema=SCHEMA,
        id=digest(*identity),
        seq=0,
        cluster=cluster.name or cluster.uid,
        env=cluster.env,
        source=source,
        reason=fact.reason,
        type=fact.type,
        time=fact.time or now,
        observed_time=now,
        message=fact.message,
        object=about,
        node=subject.node or (fact.event.host if fact.event else ""),
        container=fact.container,
        owner=subject.owner,
        labels=subject.labels,
        annotations=subject.annotations,
        pod_status=subject.pod_status,
        details=details,
        backfilled=backfilled,
        event=fact.event,
        manager=fact.manager,
        changes=fact.changes,
    )
