"""The record: what the history holds, and what sinks are sent."""

import hashlib
import re
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, Self

import msgspec

from oarlock.keys import Kind

SCHEMA = 1
"""The version of the record's format."""
LONGEST_UID = 128
"""Far over any real one. Events and annotations can give any text as a UID."""

Source = Literal["pod", "event", "gap", "change", "write"]
ON_REQUEST = ("change", "write")
"""The sources whose records and gaps go only to a query or a route that asks for them."""
WRITES = "Write"
"""The kind in a gap that declares missed writes."""
Details = dict[str, str | int | bool]
"""Flat, and each key has one type whatever the reason, so that a search index can map them."""

Time = Annotated[datetime, msgspec.Meta(tz=True)]

# JSON allows these bare, but terminals obey them and some readers end a line at them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class CompactStruct(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """JSON with Kubernetes's spelling of keys, and without the empty ones.

    Field names are stored and sent as keys, so to rename one changes the format.
    """


class Reference(CompactStruct):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    field_path: str = ""

    @classmethod
    def to(cls, kind: Kind, namespace: str = "", name: str = "", uid: str = "") -> Self:
        """Where the kind's version is not known, `api_version` is such as `apps/`."""
        api_version = f"{kind.group}/{kind.version}" if kind.group else "v1"
        return cls(api_version, kind.name, namespace, name, uid)

    @property
    def group_kind(self) -> str:
        """Such as `Deployment.apps` or `Node`."""
        group = self.api_version.rpartition("/")[0]
        return f"{self.kind}.{group}" if group else self.kind


class Occurrence(CompactStruct, kw_only=True):
    """The Event that a record comes from, and how often it has occurred."""

    namespace: str
    name: str
    uid: str
    action: str = ""
    component: str = ""
    host: str = ""
    first_seen: Time
    count: int
    delta: int
    """The rise in `count` since this Event's last record."""


class FieldChange(CompactStruct):
    path: str
    """Such as `spec.template.spec.containers[app].image`."""
    action: Literal["added", "changed", "removed", "set"]
    before: str = ""
    after: str = ""
    """Both are empty for a field whose value must not be kept."""


class Record(CompactStruct, kw_only=True):
    schema: int
    id: str
    seq: int
    """Its place in this database. 0 until it is stored."""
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
    manager: str = ""
    changes: tuple[FieldChange, ...] = ()

    @property
    def feed(self) -> str:
        """Its source or, for a gap, the source whose records are missing."""
        if self.source != "gap":
            return self.source
        feeds = {"Pod": "pod", "Event": "event", WRITES: "write"}
        return feeds.get(self.object.group_kind, "change")

    @property
    def namespace(self) -> str:
        """The one that decides who may read it. An Event's subject can be in another."""
        return self.event.namespace if self.event else self.object.namespace


class Subject(CompactStruct):
    """What is known of the object that a record is about."""

    uid: str = ""
    node: str = ""
    owner: Reference | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    pod_status: str = ""
    omitted: int = 0
    """How many labels and annotations were too much to copy."""


class Cluster(NamedTuple):
    name: str = ""
    uid: str = ""
    env: str = ""


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def to_line(value: object) -> str:
    """JSON on one line that is safe on a terminal, without the newline."""
    line = msgspec.json.encode(value).decode()
    if line.isascii() and "\x7f" not in line:
        return line
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


from_line = msgspec.json.Decoder(Record).decode
