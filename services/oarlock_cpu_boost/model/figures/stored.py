"""The figures as they are stored. Times are in seconds since the epoch."""

from typing import NamedTuple

from msgspec import Struct, field

VERSION = 1


class Workload(NamedTuple):
    namespace: str
    kind: str
    """`Pod`, with no name, stands for all the namespace's pods that have no controller."""
    name: str


class StartUp(NamedTuple):
    control: bool
    seconds: int | None
    """From container start to Ready. None if the pod restarted, ended or gave up before that."""
    template: str
    """A short hash of its images and its own CPU. Pods with the same one are alike."""


class Ending(NamedTuple):
    lasted: float
    """From when the pod was scheduled."""
    after_ready: float


class WorkloadFigures(Struct, kw_only=True, omit_defaults=True, rename="camel"):
    workload: Workload
    boosted: int = 0
    control: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    capped: dict[str, int] = field(default_factory=dict)
    restart_boosts: int = 0
    extra_core_seconds: float = 0
    last_pod_at: int = 0
    policy: str = ""
    """The `Boost.policy_hash` that the samples below were taken under."""
    start_ups: list[StartUp] = field(default_factory=list)
    """The latest, oldest first. Both groups share one list, so that they cover the same time."""
    endings: list[Ending] = field(default_factory=list)


class BoostFigures(Struct, kw_only=True, omit_defaults=True, rename="camel"):
    """The part of one boost's figures that is in one shard."""

    boost: str
    """Its key."""
    workloads: list[WorkloadFigures] = field(default_factory=list)
    dropped_workloads: int = 0
    last_miss_at: int = 0


class CountedPod(NamedTuple):
    created_at: int
    parts: int
    """The `Part`s of it that are in the figures."""
    forget_at: int


class Shard(Struct, kw_only=True, rename="camel"):
    """What one ConfigMap holds. A pod is noted as counted in the same write that counts it."""

    version: int = VERSION
    boosts: dict[str, BoostFigures] = field(default_factory=dict)
    """By the boost's UID."""
    pods: dict[str, CountedPod] = field(default_factory=dict)
    """The pods that were counted lately, by a hash of their UID."""
    forgotten_until: int = 0
    """A pod created by then may have been counted and forgotten, so it is not counted now."""
