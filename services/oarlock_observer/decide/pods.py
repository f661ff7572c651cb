"""The transitions between what is remembered of a pod and a new version of it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, condition, is_terminating
from oarlock_observer.decide.completion import sidecars, unready_by_success, work_ended_at
from oarlock_observer.decide.containers import Container, ContainerSummary, observe_container
from oarlock_observer.model.records import (
    LONG_AGO,
    LONGEST_UID,
    Compact,
    Details,
    Fact,
    Reference,
    Subject,
    first_time,
    severity,
)

_LISTS = (
    ("initContainers", "initContainerStatuses"),
    ("containers", "containerStatuses"),
    ("ephemeralContainers", "ephemeralContainerStatuses"),
)
_ENDED = ("Succeeded", "Failed")
_MIRROR = "kubernetes.io/config.mirror"


class PodSummary(Compact):
    """Enough of the last version to tell what is new, and to describe the pod once it is gone."""

    namespace: str
    name: str
    uid: str
    version: str = ""
    static_uid: str = ""
    subject: Subject = msgspec.field(default_factory=Subject)
    phase: str = ""
    unschedulable: str = ""
    scheduled: bool = False
    ready: str = ""
    ready_changed: datetime | None = None
    resize_pending: str = ""
    resize_failed: str = ""
    disrupted: bool = False
    evicted: bool = False
    terminating: bool = False
    containers: dict[str, ContainerSummary] = {}  # noqa: RUF012 - msgspec copies it

    @property
    def reference(self) -> Reference:
        return Reference("v1", "Pod", self.namespace, self.name, self.uid)


def static_uid(pod: Object) -> str:
    """The UID by which the kubelet knows a static pod, and which its Events therefore give."""
    return annotations(pod).get(_MIRROR, "")[:LONGEST_UID]


def observe_pod(
    before: PodSummary | None, pod: Object, subject: Subject, *, backfilled: bool = False
) -> tuple[PodSummary, list[Fact]]:
    """`backfilled` says that versions before this one were missed."""
    metadata = pod["metadata"]
    if before:
        seen, facts = msgspec.structs.replace(before), []
    else:
        seen = PodSummary(metadata["namespace"], metadata["name"], metadata["uid"])
        facts = [_created(pod, subject)]
    seen.version, seen.subject = metadata["resourceVersion"], subject
    seen.static_uid = static_uid(pod)
    facts += _scheduling(seen, pod, is_new=before is None)
    facts += _disruption(seen, pod)
    facts += _terminating(seen, pod)
    facts += _containers(seen, pod, backfilled)
    facts += _resize_trouble(seen, pod)
    facts += _readiness(seen, pod)
    facts += _phase(seen, pod)
    return seen, facts


def deleted(seen: PodSummary, *, final_state_unknown: bool) -> Fact:
    details: Details = {
        "phase": seen.phase,
        "lastStatus": seen.subject.pod_status,
        "finalStateUnknown": final_state_unknown,
        "staticUID": seen.static_uid,
    }
    words = "Pod was deleted unobserved" if final_state_unknown else "Pod was deleted"
    return Fact("deleted", words, details=details)


def _created(pod: Object, subject: Subject) -> Fact:
    specs = [spec for field, _ in _LISTS for spec in dig(pod, "spec", field, default=())]
    details: Details = {
        "owner": f"{subject.owner.kind}/{subject.owner.name}" if subject.owner else "",
        "images": ",".join(dict.fromkeys(spec.get("image", "") for spec in specs)),
        "qosClass": dig(pod, "status", "qosClass", default=""),
        "staticUID": static_uid(pod),
    }
    return Fact("created", "Pod was created", _creation_time(pod), details=details)


def _scheduling(seen: PodSummary, pod: Object, *, is_new: bool) -> Iterator[Fact]:
    if seen.scheduled:
        return
    state = condition(pod, "PodScheduled") or {}
    if node := dig(pod, "spec", "nodeName"):
        seen.scheduled = True
        created = _creation_time(pod)
        time = _changed(state) if state.get("status") == "True" else created if is_new else None
        details: Details = {"node": node}
        if time and created:
            details["waitSeconds"] = max(0, int((time - created).total_seconds()))
        yield Fact("scheduled", f"Pod was scheduled to {node}", time, details=details)
    elif state.get("status") == "False":
        reason = state.get("reason") or "Unschedulable"
        if reason != seen.unschedulable:
            seen.unschedulable = reason
            fault = reason != "SchedulingGated"  # a queue holds it on purpose
            yield _from_condition(
                seen, "unschedulable", "cannot be scheduled", state, warning=fault
            )


def _disruption(seen: PodSummary, pod: Object) -> Iterator[Fact]:
    state = condition(pod, "DisruptionTarget") or {}
    was, seen.disrupted = seen.disrupted, state.get("status") == "True"
    if seen.disrupted and not was:
        yield _from_condition(seen, "disrupted", "is being disrupted", state, warning=True)
    by_kubelet = dig(pod, "status", "reason") == "Evicted"
    by_api = seen.disrupted and state.get("reason") == "EvictionByEvictionAPI"
    if (by_kubelet or by_api) and not seen.evicted:
        seen.evicted = True
        message = dig(pod["status"] if by_kubelet else state, "message", default="")
        by = "kubelet" if by_kubelet else "API"
        time = _changed(state) if seen.disrupted else None
        details: Details = {"by": by, "message": message}
        yield Fact("evicted", f"Pod was evicted by the {by}", time, "Warning", details=details)


def _terminating(seen: PodSummary, pod: Object) -> Iterator[Fact]:
    if is_terminating(pod) and not seen.terminating:
        seen.terminating = True
        grace = pod["metadata"].get("deletionGracePeriodSeconds") or 0
        details: Details = {"gracePeriodSeconds": grace}
        yield Fact("terminating", f"Pod is terminating, with {grace}s of grace", details=details)


def _containers(seen: PodSummary, pod: Object, backfilled: bool) -> Iterator[Fact]:
    since, beside = _deleting_since(pod, backfilled), sidecars(pod)
    needless = dict.fromkeys(beside, work_ended_at(pod)) if beside else {}
    before, seen.containers = seen.containers, {}
    for spec_field, status_field in _LISTS:
        statuses = {entry["name"]: entry for entry in dig(pod, "status", status_field, default=())}
        for spec in dig(pod, "spec", spec_field, default=()):
            name = spec["name"]
            status = statuses.get(name, {})
            container = Container(spec, status, seen.version, since, needless.get(name))
            seen.containers[name], facts = observe_container(before.get(name), container)
            yield from facts


def _deleting_since(pod: Object, backfilled: bool) -> datetime | None:
    """In an unbroken feed, order says what the deletion stopped. Else two clocks have to."""
    metadata = pod["metadata"]
    if backfilled and (deadline := first_time(metadata.get("deletionTimestamp"))):
        with suppress(OverflowError):  # Kubernetes takes a grace period of any length
            return deadline - timedelta(seconds=metadata.get("deletionGracePeriodSeconds") or 0)
    return LONG_AGO if is_terminating(pod) else None


def _resize_trouble(seen: PodSummary, pod: Object) -> Iterator[Fact]:
    pending = condition(pod, "PodResizePending")
    if not pending and (legacy := dig(pod, "status", "resize")) in ("Deferred", "Infeasible"):
        pending = {"status": "True", "reason": legacy}
    was, seen.resize_pending = seen.resize_pending, _resize_episode(pending)
    if pending and seen.resize_pending not in ("", was):
        yield _from_condition(seen, "resize_pending", "cannot be resized now", pending)

    progress = condition(pod, "PodResizeInProgress")
    failed = progress if progress and progress.get("reason") == "Error" else None
    was, seen.resize_failed = seen.resize_failed, _resize_episode(failed)
    if failed and seen.resize_failed not in ("", was):
        yield _from_condition(seen, "resize_failed", "could not be resized", failed, warning=True)


def _resize_episode(state: Object | None) -> str:
    """A further resize that meets the same trouble is a new one."""
    if not state or state.get("status") != "True":
        return ""
    return f"{state.get('reason')}/{state.get('observedGeneration', 0)}"


def _readiness(seen: PodSummary, pod: Object) -> Iterator[Fact]:
    state = condition(pod, "Ready") or {}
    was, was_changed = seen.ready, seen.ready_changed
    seen.ready, seen.ready_changed = state.get("status", ""), _changed(state)
    expected = seen.terminating or dig(pod, "status", "phase") in _ENDED
    expected = expected or state.get("reason") == "PodCompleted"

    def fact(ready: bool, state: Object) -> Fact:
        if ready:
            return _from_condition(seen, "ready", "is ready", state)
        warning = not (expected or unready_by_success(pod))
        return _from_condition(seen, "not_ready", "is not ready", state, warning=warning)

    ready = seen.ready == "True"
    if ready != (was == "True"):
        yield fact(ready, state)
    elif seen.ready == was and was_changed and (seen.ready_changed or LONG_AGO) > was_changed:
        # It went the other way and back between two versions, at the latest when it came back.
        missed = fact(not ready, {"lastTransitionTime": state["lastTransitionTime"]})
        yield missed._replace(details={"missedFlap": True})
        yield fact(ready, state)


def _phase(seen: PodSummary, pod: Object) -> Iterator[Fact]:
    status = pod.get("status") or {}
    was, seen.phase = seen.phase, status.get("phase", "")
    if seen.phase in _ENDED and seen.phase != was:
        ends = [
            first_time(dig(entry, "state", "terminated", "finishedAt"))
            for _, field in _LISTS
            for entry in status.get(field) or ()
        ]
        reason, details = seen.phase.lower(), _cause(status)
        time = max(filter(None, ends), default=None)
        words = _with_cause(f"Pod {reason}", details)
        yield Fact(reason, words, time, severity(reason == "failed"), details=details)


def _from_condition(
    seen: PodSummary, reason: str, words: str, state: Object, *, warning: bool = False
) -> Fact:
    details = _cause(state)
    message = _with_cause(f"Pod {words}", details)
    return Fact(reason, message, _changed(state), severity(warning), "", details, seen.version)


def _cause(state: Object) -> Details:
    return {key: state[key] for key in ("reason", "message") if state.get(key)}


def _with_cause(words: str, details: Details) -> str:
    cause = details.get("message") or details.get("reason")
    return f"{words}: {cause}" if cause else words


def _changed(state: Object) -> datetime | None:
    return first_time(state.get("lastTransitionTime"))


def _creation_time(pod: Object) -> datetime | None:
    return first_time(pod["metadata"].get("creationTimestamp"))
