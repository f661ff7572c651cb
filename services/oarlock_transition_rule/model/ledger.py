"""The record of requests, grants and approval tasks, kept in one annotation on the rule set.

It is written conditionally on the rule set's resourceVersion, which is all that keeps replicas
from granting the same slot. Times are Unix seconds.
"""

import hashlib
from typing import Literal

import msgspec

from oarlock.errors import Terminal, one_line
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION, PRE_CHECK

ATTEMPT = "oarlock.dev/guard"
"""The request that evictions and deletes share. No caller's id can hold a slash."""
ATTEMPT_SECONDS = 120
"""How long that request outlasts an attempt: well past the API server's limit on one, 60 s."""

_ANNOTATION_BYTES = 256 << 10
"""The API server's limit on all of an object's annotations."""


class Workload(msgspec.Struct, frozen=True, order=True, omit_defaults=True):
    kind: str
    name: str
    uid: str
    api_version: str = ""
    """Empty for a Deployment, ReplicaSet, StatefulSet or CollaSet."""


class Headcount(msgspec.Struct, omit_defaults=True):
    """How many pods an owner had when one was granted, if it does not say how many it wants."""

    workload: Workload
    pods: int
    until: int = 0
    """When to stop waiting for a replacement. Not set while one of its pods has a slot."""


class Entry(msgspec.Struct, omit_defaults=True):
    """One pod's stay in one stage."""

    uid: str
    since: int
    stage: str = PRE_CHECK
    marks: list[str] = []
    """Stand for the labels that keep it in the stage."""
    requests: dict[str, int] = {}
    """When each request that keeps it in the stage expires."""
    passes: dict[str, str] = {}
    """By rule name, the digest of the rule as it was passed. A budget's pass is a slot."""
    held: int = 0
    """Since when it has had a slot."""
    reported: bool = False
    """That has been long, and an Event has said so."""
    task: str = ""
    """The claim of the task it waits for."""
    lingers: bool = False
    """The latest eviction or delete may still be extended, once, by a polling task."""
    by_controller: bool = False
    """A workload's controller has tried to delete it."""
    acts_until: int | None = None
    """Of a holder that is refused: until when a caller may still act on an earlier pass.

    0 if it never passed, and None for as long as the stay lasts.
    """


class Task(msgspec.Struct, omit_defaults=True):
    """One question to an approval server."""

    claim: str
    rule: str
    digest: str
    state: Literal["asking", "polling", "resting", "ended"]
    runner: str
    """The replica that makes its calls."""
    begin: float
    last: float
    due: float
    """When its next call is, or its rest ends."""
    id: str = ""
    """The server's name for it."""
    message: str = ""
    trace: str = ""
    """The trace id of the call that first gave this message."""
    refused: bool = False
    failures: int = 0
    approved: list[str] = []
    unapproved: list[str] = []
    """The pods that still waited when it ended."""

    @property
    def running(self) -> bool:
        return self.state in ("asking", "polling")


class Ledger(msgspec.Struct, omit_defaults=True):
    version: Literal[1] = 1
    entries: list[Entry] = []
    """Oldest first."""
    tasks: list[Task] = []
    workloads: list[Workload] = []
    """Owners of granted pods, kept until their replicas are back: they may have no pod left."""
    headcounts: list[Headcount] = []
    held_rollouts: list[str] = []
    """The Deployments whose Recreate rollout waits. An Event has said so."""

    def copy(self) -> "Ledger":
        return msgspec.json.decode(msgspec.json.encode(self), type=Ledger)

    def trim(self, space: int) -> None:
        """Drop what only the status shows until it fits: history, then the approved pods' names."""
        excess = size(self) - space
        for task in sorted(self.tasks, key=lambda task: (task.state != "ended", task.last)):
            if excess > 0 and task.state == "ended":
                self.tasks.remove(task)
                excess -= size(task)
            elif excess > 0:
                excess -= sum(map(size, task.approved))
                task.approved = []


def read_ledger(rule_set: Object) -> Ledger | None:
    """None if there is none. Raises Terminal if it is unreadable."""
    text = annotations(rule_set).get(LEDGER_ANNOTATION)
    try:
        return None if text is None else msgspec.json.decode(text, type=Ledger)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Terminal(
            f"the annotation {LEDGER_ANNOTATION} is unreadable ({one_line(error, 100)}); "
            "remove it, and it is rebuilt from the status"
        ) from None


def space_for_ledger(rule_set: Object) -> int:
    """The bytes that the other annotations leave, less some for those that users add later."""
    others = {key: text for key, text in annotations(rule_set).items() if key != LEDGER_ANNOTATION}
    return _ANNOTATION_BYTES - (8 << 10) - size(others)


def size(value: object) -> int:
    return len(msgspec.json.encode(value))


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:8]
