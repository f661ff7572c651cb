"""The record: what the history holds, and what sinks are sent."""

import hashlib
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, NamedTuple

import msgspec

from oarlock.errors import InvalidInput
from oarlock.times import parse_time

SCHEMA = 1
LONGEST_UID = 128
"""Far over any real one. Events and annotations can give any text as a UID."""
LONG_AGO = datetime.min.replace(tzinfo=UTC)

Source = Literal["pod", "event", "gap"]
Details = dict[str, str | int | bool]
"""Flat, and each key has one type whatever the reason, so that a search index can map them."""

Time = Annotated[datetime, msgspec.Meta(tz=True)]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# JSON allows these bare, but terminals obey them and some readers end a line at them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Compact(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """JSON with Kubernetes's spelling of keys, and without the empty ones."""


class Reference(Compact):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    field_path: str = ""


class Occurrence(Compact, kw_only=True):
    namespace: str
    name: str
    uid: str
    action: str = ""
    component: str = ""
    host: str = ""
    first_seen: Time
    count: int
    delta: int


class Record(Compact, kw_only=True):
    schema: int
    id: str
    seq: int
    cluster: str
    env: str = ""
    source: Source
    reason: str
    type: str
    time: Time
    observed_time: Time
    message: str
    object: Reference
    node: str = ""
    container: str = ""
    owner: Reference | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    pod_status: str = ""
    details: Details = {}
    backfilled: bool
    event: Occurrence | None = None

    @property
    def namespace(self) -> str:
        """Whose readers may see it. An Event can be about an object that lives elsewhere."""
        return self.event.namespace if self.event else self.object.namespace


class Subject(Compact):
    """What is known of the object that a record is about."""

    uid: str = ""
    node: str = ""
    owner: Reference | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    pod_status: str = ""
    omitted: int = 0
    """How many labels and annotations were too much to copy."""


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
    """Tells it from the object's other facts with this reason and container. Never our clock."""
    event: Occurrence | None = None


class Cluster(NamedTuple):
    name: str = ""
    uid: str = ""
    env: str = ""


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
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def to_line(value: object) -> str:
    """JSON on one line that is safe on a terminal, without the newline."""
    line = msgspec.json.encode(value).decode()
    if line.isascii() and "\x7f" not in line:
        return line
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


from_line = msgspec.json.Decoder(Record).decode


def is_real(moment: datetime) -> bool:
    """Go writes an unset time as the year 1, and a container runtime writes one as 1970."""
    return moment.year > _EPOCH.year


def first_time(*texts: str | None, accept: Callable[[datetime], bool] = is_real) -> datetime | None:
    """The first of these that is a real time."""
    for text in filter(None, texts):
        try:
            moment = parse_time(text)
        except InvalidInput:
            continue
        if accept(moment):
            return moment
    return None


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND


def from_stored(value: object) -> datetime | None:
    """The time in a column, or None if the column is empty or damaged."""
    try:
        return from_micros(value) if isinstance(value, int) else None
    except OverflowError:
        return None


def severity(warning: bool) -> str:
    return "Warning" if warning else "Normal"
