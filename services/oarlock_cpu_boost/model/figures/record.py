"""Oarlock's own marks on a pod: what admission did with it, and whether it is counted yet."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.times import parse_time
from oarlock_cpu_boost.model.cpu import CpuByContainer
from oarlock_cpu_boost.model.figures.reasons import Reason
from oarlock_cpu_boost.model.figures.workloads import MAX_KIND_LENGTH, MAX_NAME_LENGTH

RECORD = "oarlock.dev/boost-record"
"""An annotation that stays for the pod's life."""
UNCOUNTED = "oarlock.dev/boost-uncounted"
"""An annotation that makes the pod a key until the figures have all of it. It says what is due."""
CONTROL = "oarlock.dev/boost-control"
"""A label on the pods of a control group."""

UNCOUNTED_PATH = ("metadata", "annotations", UNCOUNTED)
WHOLE_POD = "pod"
LAST_RESTART = "restart"

MAX_MESSAGE_LENGTH = 300
CLOCK_TOLERANCE = timedelta(minutes=5)

_Id = Annotated[str, Meta(max_length=64)]
_Name = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]
_ASCII = Meta(pattern=r"\A[ -~]*\Z")
"""For a text that goes into the figures, so that its length bounds its bytes."""
_Time = Annotated[datetime, Meta(tz=True)]
_Millicores = Annotated[int, Meta(ge=0, le=10**12)]


class Outcome(StrEnum):
    BOOSTED = "Boosted"
    CONTROL = "Control"
    SKIPPED = "Skipped"


class RestartBoost(Struct, frozen=True, rename="camel"):
    """A boost after a container's restart, once it has been reverted."""

    boosted_at: _Time
    reverted_at: _Time
    extra_millicores: _Millicores


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """Whoever may edit the pod may have written it, so all that is stored from it is bounded."""

    version: Literal[1]
    outcome: Outcome
    reason: Reason | None = None
    """Why it was skipped or capped."""
    message: Annotated[str, Meta(max_length=MAX_MESSAGE_LENGTH)] = ""
    boost: _Id
    """As in the label of a boosted pod."""
    boost_uid: _Id
    policy: Annotated[_Id, _ASCII]
    pod: _Name
    """Its name, or else its `generateName`."""
    admitted_at: _Time
    workload_kind: Annotated[str, Meta(max_length=MAX_KIND_LENGTH), _ASCII]
    workload_name: Annotated[_Name, _ASCII] = ""
    template: Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,6}\Z")] = ""
    cpu: dict[_Id, tuple[_Id, _Id]] = {}
    """By container: its own `request/limit`, and those with the boost."""
    extra_millicores: _Millicores = 0
    reverted_at: _Time | None = None
    last_restart: RestartBoost | None = None

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


_decode = msgspec.json.Decoder(Record).decode


def read_record(pod: Object) -> Record | None:
    """None also if it cannot be read, or was copied from another pod."""
    text = annotations(pod).get(RECORD)
    if not text:
        return None
    try:
        record = _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
    metadata = pod["metadata"]
    if record.pod not in (metadata["name"], metadata.get("generateName")):
        return None
    if abs(parse_time(metadata["creationTimestamp"]) - record.admitted_at) > CLOCK_TOLERANCE:
        return None
    return record


def extra_millicores(originals: CpuByContainer, boosted: CpuByContainer) -> int:
    """By how much the requests are raised. A limit reserves nothing, so it is no cost."""
    raises = ((cpu.request or 0) - (originals[name].request or 0) for name, cpu in boosted.items())
    return max(0, sum(raises))
