"""Durations, counts and keys, as a person would write them."""

import re
from datetime import UTC, datetime, timedelta

from google.protobuf.timestamp_pb2 import Timestamp

from oarlock import times
from oarlock.errors import InvalidInput
from oarlock.keys import SERVICE, Key, Kind
from oarlock.v1.observer_pb2 import ObjectReference


def short_duration(duration: timedelta) -> str:
    """In at most two units."""
    seconds = abs(duration.total_seconds())
    if 0 < seconds < 0.00995:
        return f"{seconds * 1000:.1f}ms"
    if seconds < 10:
        return times.format_duration(timedelta(seconds=round(seconds, 3 if seconds < 1 else 1)))
    if seconds >= 86400:
        days, hours = divmod(round(seconds / 3600), 24)
        return f"{days}d{hours}h" if hours else f"{days}d"
    unit = 1 if seconds < 3600 else 60
    return times.format_duration(timedelta(seconds=round(seconds / unit) * unit))


def as_datetime(moment: Timestamp | datetime) -> datetime:
    return moment.ToDatetime(UTC) if isinstance(moment, Timestamp) else moment


def ago(moment: Timestamp | datetime) -> str:
    seconds = int((times.now() - as_datetime(moment)).total_seconds())
    return f"{short_duration(timedelta(seconds=seconds))} ago" if seconds > 0 else "just now"


def count(number: int, noun: str) -> str:
    """Such as `1 pod` or `2 pods`."""
    return f"{number} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    """By the regular rules. A kind that is a plural already, such as Endpoints, stays as it is."""
    if noun.endswith(("ss", "us", "x", "ch", "sh")):
        return f"{noun}es"
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun if noun.endswith("s") else f"{noun}s"


def kind_name(kind: Kind | str) -> str:
    """Without its group, unless it would then be taken for the core Service, as Knative's would."""
    name = str(kind).partition(".")[0]
    return str(kind) if name == SERVICE.name else name


def kind_in(reference: ObjectReference) -> str:
    """As `kind_name`, of an object in the observer's history."""
    return kind_name(Kind(reference.kind, reference.api_version.rpartition("/")[0]))


def kind_plural(kind: str) -> str:
    name, dot, group = kind_name(kind).partition(".")
    return f"{plural(name)}{dot}{group}"


def object_title(key: Key) -> str:
    """Such as `Deployment shop/web` or `Node node-1`."""
    name = f"{key.namespace}/{key.name}" if key.namespace else key.name
    return f"{kind_name(key.kind)} {name}"


def short_key(text: str, namespace: str) -> str:
    """A key as `Kind/name`, if it is in the namespace that the reader has in mind."""
    try:
        key = Key.parse(text)
    except InvalidInput:
        return text
    return f"{kind_name(key.kind)}/{key.name}" if key.namespace in ("", namespace) else text
