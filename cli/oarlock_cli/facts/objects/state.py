"""An object's state in a few words, from its own status. A custom status may have any shape."""

import contextlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from oarlock import pause, times
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import POD, SECRET, Key, Kind, Object
from oarlock.objects import is_terminating, labels, without_nulls
from oarlock_cli.client.kinds import NODE
from oarlock_cli.client.session import Session
from oarlock_cli.facts.shapes import Condition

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

    def further_faults(self) -> list[Condition]:
        """One for each cause that the verdict does not give. Conditions often repeat each other."""
        faults = {each.cause: each for each in self.conditions if tone_of(each) in ("bad", "warn")}
        return [each for cause, each in faults.items() if cause not in ("", self.verdict.detail)]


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
    conditions, created = _conditions(obj), dig(obj, "metadata", "creationTimestamp")
    return State(
        _verdict(obj, {each.type: each for each in conditions}),
        conditions,
        times.parse_time(created) if created else None,
        labels(obj),
        dig(obj, *pause.ANNOTATION_PATH),
    )


def tone_of(condition: Condition) -> Tone:
    """Neutral where the type's name does not tell whether True is good."""
    if condition.type.endswith(_BAD_IF_TRUE):
        healthy = "False"
    elif condition.type.endswith(_GOOD_IF_TRUE) or condition.type in _MAIN_CONDITIONS:
        healthy = "True"
    else:
        return "neutral"
    if condition.status not in ("True", "False"):
        return "warn"
    return "ok" if condition.status == healthy else "bad"


def _conditions(obj: Object) -> list[Condition]:
    """Those that are well formed."""
    listed, conditions = dig(obj, "status", "conditions"), []
    for each in listed[:_MOST_CONDITIONS] if isinstance(listed, list) else ():
        with contextlib.suppress(msgspec.ValidationError):
            conditions.append(msgspec.convert(without_nulls(each), Condition))
    return conditions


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
        return Verdict("bad", "Failed", failed.cause)
    main = next((conditions[name] for name in _MAIN_CONDITIONS if name in conditions), None)
    if not main:
        return Verdict("neutral", "Exists")
    if main.status != "True":
        return Verdict(tone_of(main), f"Not {main.type.lower()}", main.cause)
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
        return Verdict("warn", "Pending", conditions.get("PodScheduled", Condition()).cause)
    return None


def _of_workload(obj: Object, conditions: dict[str, Condition]) -> Verdict | None:
    wanted = dig(obj, "spec", "replicas", default=dig(obj, "status", "desiredNumberScheduled"))
    ready = dig(obj, "status", "readyReplicas") or dig(obj, "status", "numberReady") or 0
    if wanted is None:
        return None
    words = f"{ready:,} of {wanted:,} ready"
    if faults := [each for each in conditions.values() if tone_of(each) == "bad"]:
        stuck = any(each.type != "Available" for each in faults)
        return Verdict("bad" if stuck or not ready else "warn", words, faults[-1].cause)
    if not wanted:
        return Verdict("neutral", "Scaled to zero")
    return Verdict("ok" if ready >= wanted else "warn", words)
