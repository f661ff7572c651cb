"""The operator's settings that shape a Revision, as plain values."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

Privilege = Literal[
    "host-network", "host-pid", "host-ipc", "host-path", "privileged", "capabilities", "unconfined"
]

INT32_MAX = 2**31 - 1


def whole_seconds(duration: timedelta) -> timedelta:
    if duration.microseconds or not 1 <= duration.total_seconds() <= INT32_MAX:
        raise ValueError("it must be a whole number of seconds, from 1s to 68 years")
    return duration


@dataclass(frozen=True)
class LogSidecar:
    image: str
    output_config: str
    cpu_limit: str
    memory_limit: str


@dataclass(frozen=True)
class SpecOptions:
    """`RevisionSettings` describes each."""

    allowed_privileges: tuple[Privilege, ...]
    build_kinds: tuple[str, ...]
    default_max_scale: int
    max_timeout_seconds: int
    progress_deadline: timedelta
    log_sidecar: LogSidecar | None
    """None while log collection is off."""


@dataclass(frozen=True)
class Retention:
    """Which parked Revisions a Configuration keeps. None is a limit that is disabled."""

    since_creation: timedelta | None
    since_active: timedelta | None
    least: int
    most: int | None
