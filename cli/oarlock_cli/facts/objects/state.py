"""An object's state in a few words, from its own status. A custom status may have any shape."""

import contextlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from oarlock import pause, times
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import POD, SECRET, Key, Kind, Object
from oarlock.objects import is_terminating, labels
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.session import Session

Tone = Literal["ok", "warn", "bad", "neutral"]

_MAIN_CONDITIONS = ("Ready", "Available", "Active", "Complete")
_BAD_IF_TRUE = ("Failed", "Failure", "Pressure", "Unavailable", "Degraded", "Stalled")
_GOOD_IF_TRUE = (
    "ReadyToStartContainers",
    "Ready",
    "Available",
    "Healthy",
    "Scheduled",
    "Initialized",
    "Progressing",
)
_STARTING = ("ContainerCreating", "PodInitializing")
_MOST_CONDITIONS = 20


class Condition(NamedTuple):
    type: str
    status: str
    reason: str
    message: str
    since: datetime | None

    @property
    def tone(self) -> Tone:
        """Neutral where the type's name does not tell whether True is good."""
        if self.type.endswith(_BAD_IF_TRUE):
            healthy = "False"
        elif self.type.endswith(_GOOD_IF_TRUE) or self.type in _MAIN_CONDITIONS:
            healthy = "True"
        else:
            return "neutral"
        if self.status not in ("True", "False"):
            return "warn"
        return "ok" if self.status == healthy else "bad"


class Verdict(NamedTuple):
    tone: Tone
    words: str
    detail: str = ""


@dataclass(frozen=True)
class State:
    """All that is shown of the object itself. It holds no data, spec or annotation."""

    verdict: Verdict
    conditions: list[Condition]
    created: datetime | None
    labels: dict[str, str]
    pause_reason: str | None
    """None if the object itself has no pause."""


async def check_scope(session: Session, key: Key) -> None:
    """Raises if the cluster has no such kind, or the key cannot name an object of it."""
    resource = await (await session.kube()).discovery.resolve(key.kind)
    if resource.namespaced != bool(key.namespace):
        needs = "needs a" if resource.namespaced else "is cluster-scoped, and takes no"
        raise InvalidInput(f"the kind {key.kind} {needs} `namespace`")


async def read(session: Session, key: Key) -> Object | None:
    """Of a Secret, only the metadata leaves this function."""
    obj = await (await session.kube()).get(key)
    if obj and key.kind == SECRET:
        return {name: obj[name] for name in ("apiVersion", "kind", "metadata")}
    return obj


def state_of(obj: Object) -> State:
    listed = _objects(dig(obj, "status", "conditions"))
    conditions = [_condition(each) for each in listed[:_MOST_CONDITIONS]]
    return State(
        _verdict(obj, {each.type: each for each in conditions}),
        conditions,
        _time(dig(obj, "metadata", "creationTimestamp")),
        labels(obj),
        dig(obj, *pause.ANNOTATION_PATH),
    )


def _condition(given: Object) -> Condition:
    type_, status, reason, message = (
        str(given.get(name) or "") for name in ("type", "status", "reason", "message")
    )
    return Condition(type_, status, reason, message, _time(given.get("lastTransitionTime")))


def _verdict(obj: Object, conditions: dict[str, Condition]) -> Verdict:
    kind = Kind.of(obj)
    if is_terminating(obj):
        finalizers = ", ".join(dig(obj, "metadata", "finalizers") or ())
        return Verdict("warn", "Being deleted", finalizers and f"It waits for {finalizers}.")
    if kind == POD and (verdict := _of_pod(obj, conditions)):
        return verdict
    if kind.group == "apps" and (verdict := _of_workload(obj, conditions)):
        return verdict
    if (failed := conditions.get("Failed")) and failed.status == "True":
        return Verdict("bad", "Failed", _because(failed))
    main = next((conditions[name] for name in _MAIN_CONDITIONS if name in conditions), None)
    if not main:
        return Verdict("neutral", "Exists")
    if main.status != "True":
        return Verdict(main.tone, f"Not {main.type.lower()}", _because(main))
    if kind == NODE and dig(obj, "spec", "unschedulable"):
        return Verdict("warn", "Cordoned", "It is Ready, and takes no new pods.")
    return Verdict("ok", main.type)


def _of_pod(pod: Object, conditions: dict[str, Condition]) -> Verdict | None:
    """None where its Ready condition says it all."""
    status = pod.get("status") or {}
    if status.get("phase") == "Succeeded":
        return Verdict("neutral", "Completed")
    if status.get("phase") == "Failed":
        return Verdict("bad", status.get("reason") or "Failed", status.get("message") or "")
    for name in ("initContainerStatuses", "containerStatuses"):
        for container in status.get(name) or ():
            waiting = dig(container, "state", "waiting", default={})
            if waiting.get("reason") and waiting["reason"] not in _STARTING:
                detail = f"{container['name']}: {waiting.get('message') or 'it is waiting'}"
                return Verdict("bad", waiting["reason"], detail)
    if status.get("phase") == "Pending":
        return Verdict("warn", "Pending", _because(conditions.get("PodScheduled")))
    return None


def _of_workload(obj: Object, conditions: dict[str, Condition]) -> Verdict | None:
    wanted = dig(obj, "spec", "replicas", default=dig(obj, "status", "desiredNumberScheduled"))
    ready = dig(obj, "status", "readyReplicas") or dig(obj, "status", "numberReady") or 0
    if wanted is None:
        return None
    words = f"{ready:,} of {wanted:,} ready"
    if faults := [each for each in conditions.values() if each.tone == "bad"]:
        stuck = any(each.type != "Available" for each in faults)
        return Verdict("bad" if stuck or not ready else "warn", words, _because(faults[-1]))
    if not wanted:
        return Verdict("neutral", "Scaled to zero")
    return Verdict("ok" if ready >= wanted else "warn", words)


def _because(condition: Condition | None) -> str:
    return ": ".join(filter(None, (condition.reason, condition.message))) if condition else ""


def _objects(value: object) -> list[Object]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _time(value: object) -> datetime | None:
    with contextlib.suppress(InvalidInput):
        return times.parse_time(value) if isinstance(value, str) else None
    return None
