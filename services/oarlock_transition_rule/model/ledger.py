"""The record of requests, grants and approval tasks, kept in one annotation on the rule set.

It is written conditionally on the rule set's resourceVersion, which is all that keeps replicas
from granting the same slot. Times are Unix seconds.

These structs are the stored format. A field's JSON key is its name, unless it gives a `name=`.
"""

from typing import Literal

import msgspec
from msgspec import field

from oarlock.errors import Terminal, one_line
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_transition_rule.model.encoding import json_size
from oarlock_transition_rule.model.names import LEDGER_ANNOTATION, PRE_CHECK

GUARD_REQUEST = "oarlock.dev/guard"
"""The id of the request that evictions and deletes share. No gRPC caller's id can hold a slash."""
GUARD_REQUEST_SECONDS = 120
"""How long it outlasts an eviction or a delete: well past the API server's limit on one, 60 s."""

SLOT = "slot"
"""The digest of every budget rule, so that editing a limit takes no slot back."""

APPROVAL_NEEDED = "needed"

_ANNOTATIONS_BYTES = 256 << 10
"""The API server's limit on all of an object's annotations."""
_SPARE_BYTES = 8 << 10
"""Left for annotations that users add later."""


class Workload(msgspec.Struct, frozen=True, order=True, omit_defaults=True):
    kind: str
    name: str
    uid: str
    api_version: str = ""
    """Empty for the watched kinds: Deployment, ReplicaSet, StatefulSet and CollaSet."""


class Headcount(msgspec.Struct, omit_defaults=True):
    """How many pods an owner had when one was granted, if it does not say how many it wants."""

    workload: Workload
    pods: int
    until: int = 0
    """When to stop waiting for a replacement. Not set while one of its pods has a slot."""


class Entry(msgspec.Struct, omit_defaults=True):
    """One pod in one stage, from when it enters until it leaves."""

    uid: str
    since: int
    stage: str = PRE_CHECK
    marks: list[str] = []
    """What on the pod itself keeps it in the stage: see `Extensions.marks`."""
    requests: dict[str, int] = {}
    """By id, when each request that keeps it in the stage expires."""
    passes: dict[str, str] = {}
    """By rule name, the digest of the rule as the pod passed it."""
    slot_since: int = field(default=0, name="held")
    """0 while it has no slot."""
    long_hold_reported: bool = field(default=False, name="reported")
    task_key: str = field(default="", name="task")
    """Of the approval task that it waits for."""
    extendable: bool = field(default=False, name="lingers")
    """A polling task may still extend the guard's request, once."""
    deleted_by_controller: bool = field(default=False, name="by_controller")
    """A workload's controller has tried to delete it."""
    acts_until: int | None = None
    """For a pod that has a slot but is refused: until when a caller may act on an earlier pass.

    0 if it never passed. None means for as long as it is in the stage.
    """
    keeps_until: int | None = None
    """While a freeze, a window or an approval refuses the pod: until when it keeps slots and surge.

    It is the latest expiry that the pod's requests had when those rules last passed it, or 0.
    """
    must_ask_again: bool = field(default=False, name="again")
    """A policy was asked ahead of its place, or while another refused the pod too.

    So the pod gets no slot or surge when the refusal ends, but only at its next request.
    """
    reported_approval: str = field(default="", name="approval")
    """What an Event has last said: `APPROVAL_NEEDED`, or the digest of the approval's UID."""

    def has_forfeited(self, now: float) -> bool:
        """Whether it waits for a time or a person, and no caller can be acting on a pass."""
        return self.keeps_until is not None and now >= self.keeps_until

    @property
    def slots(self) -> list[str]:
        """The names of the budget rules in which it has a slot."""
        return [rule for rule, digest in self.passes.items() if digest == SLOT]

    @property
    def only_waits(self) -> bool:
        """Dropping the entry would cost the pod nothing but its place in the queue."""
        return not (self.passes or self.requests or self.task_key)


class Task(msgspec.Struct, omit_defaults=True):
    """One question to an approval server, for one or more pods."""

    key: str = field(name="claim")
    """Its name within the ledger."""
    rule: str
    rule_digest: str = field(name="digest")
    state: Literal["asking", "polling", "resting", "ended"]
    replica: str = field(name="runner")
    """The name of the replica that makes its calls."""
    began_at: float = field(name="begin")
    updated_at: float = field(name="last")
    due_at: float = field(name="due")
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


class Turn(msgspec.Struct, omit_defaults=True):
    """The one zone whose available pods a zoneBudget lets go."""

    zone: str
    source: str = ""
    """Of the label that told the zones apart."""
    available: dict[str, int] | None = None
    """The other zones' pods at the last grant, by zone and workload. None if that is lost."""
    gained: dict[str, int] = {}
    """The most that were seen since, where that is more."""
    whole: int = 0
    """Since when the zone has lacked no pod. 0 while it may."""


class Origin(msgspec.Struct, frozen=True, array_like=True):
    """A released pod's way back."""

    hash: str
    """Its label `pod-template-hash`."""
    replica_set: str
    uid: str
    """Of the ReplicaSet."""


class Failure(msgspec.Struct, frozen=True):
    """Why the API server refused a surge's patch."""

    message: str
    count: int
    retry_at: int


class Surge(msgspec.Struct, omit_defaults=True):
    """One pod, from before it is released from its ReplicaSet until it leaves or is back."""

    uid: str
    deployment: str
    needs: int
    """How many other pods must be available before it may go."""
    pod: str
    origin: Origin
    since: int
    returning: bool = False
    admitted_until: int = 0
    """Until when an eviction or a delete that the guard let through may still land."""
    passed_until: int = 0
    """Until when a gRPC caller may act on a pass, unless it ends its request."""
    failure: Failure | None = None
    long_hold_reported: bool = field(default=False, name="reported")


class Ledger(msgspec.Struct, omit_defaults=True):
    version: Literal[1] = 1
    entries: list[Entry] = []
    """Oldest first."""
    tasks: list[Task] = []
    workloads: list[Workload] = []
    """Owners of granted pods, kept until their replicas are back: they may have no pod left.

    Under a zoneBudget, the owners of all the selected pods.
    """
    headcounts: list[Headcount] = []
    held_rollouts: list[str] = []
    """The Deployments whose Recreate rollout waits. An Event has said so."""
    surges: list[Surge] = []
    turn: Turn | None = None

    def find(self, uid: str, stage: str) -> Entry | None:
        return next((e for e in self.entries if e.uid == uid and e.stage == stage), None)

    def copy(self) -> "Ledger":
        return msgspec.json.decode(msgspec.json.encode(self), type=Ledger)

    def trim(self, space: int) -> None:
        """Drop what only the status shows until it fits: history, then the approved pods' names."""
        excess = json_size(self) - space
        for task in sorted(self.tasks, key=lambda task: (task.state != "ended", task.updated_at)):
            if excess <= 0:
                break
            if task.state == "ended":
                self.tasks.remove(task)
                excess -= json_size(task)
            else:
                excess -= sum(map(json_size, task.approved))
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


def readable_ledger(rule_set: Object) -> Ledger | None:
    """None if there is none, or if it is unreadable."""
    try:
        return read_ledger(rule_set)
    except Terminal:
        return None


def space_for_ledger(rule_set: Object) -> int:
    """The bytes that the other annotations leave."""
    others = {key: text for key, text in annotations(rule_set).items() if key != LEDGER_ANNOTATION}
    return _ANNOTATIONS_BYTES - _SPARE_BYTES - json_size(others)
