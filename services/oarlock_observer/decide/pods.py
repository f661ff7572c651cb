"""The transitions of one pod. The helpers update the summary as they yield facts."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import FINAL_PHASES, annotations, condition, has_finished, is_terminating
from oarlock_observer.decide.completion import sidecars, unready_because_done, work_ended_at
from oarlock_observer.decide.containers import Container, observe_container
from oarlock_observer.model.facts import Fact, severity
from oarlock_observer.model.records import LONGEST_UID, Details, Subject
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.model.timestamps import MIN_TIME, first_real_time

CONTAINER_FIELDS = (
    ("initContainers", "initContainerStatuses"),
    ("containers", "containerStatuses"),
    ("ephemeralContainers", "ephemeralContainerStatuses"),
)
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


def static_uid(pod: Object) -> str:
    """The UID by which the kubelet knows a static pod, and which its Events therefore give."""
    return annotations(pod).get(MIRROR_ANNOTATION, "")[:LONGEST_UID]


def observe_pod(
    before: PodSummary | None, pod: Object, subject: Subject, *, backfilled: bool = False
) -> tuple[PodSummary, list[Fact]]:
    """The new summary, and what has happened since `before`, which is left as it is.

    `backfilled` says that versions before this one were missed.
    """
    metadata = pod["metadata"]
    if before:
        summary, facts = msgspec.structs.replace(before), []
    else:
        summary = PodSummary(metadata["namespace"], metadata["name"], metadata["uid"])
        facts = [_created(pod, subject)]
    summary.version, summary.subject = metadata["resourceVersion"], subject
    summary.static_uid = static_uid(pod)
    facts += _scheduling(summary, pod, is_new=before is None)
    facts += _disruption(summary, pod)
    facts += _terminating(summary, pod)
    facts += _containers(summary, pod, backfilled)
    facts += _resize_problems(summary, pod)
    facts += _readiness(summary, pod)
    facts += _phase(summary, pod)
    return summary, facts


def deleted(summary: PodSummary, *, final_state_unknown: bool) -> Fact:
    details: Details = {
        "phase": summary.phase,
        "lastStatus": summary.subject.pod_status,
        "finalStateUnknown": final_state_unknown,
        "staticUID": summary.static_uid,
    }
    text = "Pod was deleted unobserved" if final_state_unknown else "Pod was deleted"
    return Fact("deleted", text, details=details)


def _created(pod: Object, subject: Subject) -> Fact:
    specs = [spec for field, _ in CONTAINER_FIELDS for spec in dig(pod, "spec", field, default=())]
    details: Details = {
        "owner": f"{subject.owner.kind}/{subject.owner.name}" if subject.owner else "",
        "images": ",".join(dict.fromkeys(spec.get("image", "") for spec in specs)),
        "qosClass": dig(pod, "status", "qosClass", default=""),
        "staticUID": static_uid(pod),
    }
    return Fact("created", "Pod was created", _creation_time(pod), details=details)


def _scheduling(summary: PodSummary, pod: Object, *, is_new: bool) -> Iterator[Fact]:
    if summary.scheduled:
        return
    state = condition(pod, "PodScheduled") or {}
    if node := dig(pod, "spec", "nodeName"):
        summary.scheduled = True
        created = _creation_time(pod)
        if state.get("status") == "True":
            time = _transition_time(state)
        else:  # it was probably created with its node
            time = created if is_new else None
        details: Details = {"node": node}
        if time and created:
            details["waitSeconds"] = max(0, int((time - created).total_seconds()))
        yield Fact("scheduled", f"Pod was scheduled to {node}", time, details=details)
    elif state.get("status") == "False":
        reason = state.get("reason") or "Unschedulable"
        if reason != summary.unschedulable:
            summary.unschedulable = reason
            warning = reason != "SchedulingGated"  # a queue holds it on purpose
            yield _from_condition(
                summary, "unschedulable", "cannot be scheduled", state, warning=warning
            )


def _disruption(summary: PodSummary, pod: Object) -> Iterator[Fact]:
    state = condition(pod, "DisruptionTarget") or {}
    was, summary.disrupted = summary.disrupted, state.get("status") == "True"
    if summary.disrupted and not was:
        yield _from_condition(summary, "disrupted", "is being disrupted", state, warning=True)
    by_kubelet = dig(pod, "status", "reason") == "Evicted"
    by_api = summary.disrupted and state.get("reason") == "EvictionByEvictionAPI"
    if (by_kubelet or by_api) and not summary.evicted:
        summary.evicted = True
        message = dig(pod["status"] if by_kubelet else state, "message", default="")
        by = "kubelet" if by_kubelet else "API"
        time = _transition_time(state) if summary.disrupted else None
        details: Details = {"by": by, "message": message}
        yield Fact("evicted", f"Pod was evicted by the {by}", time, "Warning", details=details)


def _terminating(summary: PodSummary, pod: Object) -> Iterator[Fact]:
    if is_terminating(pod) and not summary.terminating:
        summary.terminating = True
        grace = pod["metadata"].get("deletionGracePeriodSeconds") or 0
        details: Details = {"gracePeriodSeconds": grace}
        yield Fact("terminating", f"Pod is terminating, with {grace}s of grace", details=details)


def _containers(summary: PodSummary, pod: Object, backfilled: bool) -> Iterator[Fact]:
    deleting_since, sidecar_names = _deleting_since(pod, backfilled), sidecars(pod)
    work_ended = work_ended_at(pod) if sidecar_names else None
    before, summary.containers = summary.containers, {}
    for spec_field, status_field in CONTAINER_FIELDS:
        if not (specs := dig(pod, "spec", spec_field)):
            continue
        statuses = {entry["name"]: entry for entry in dig(pod, "status", status_field, default=())}
        for spec in specs:
            name = spec["name"]
            status = statuses.get(name, {})
            stopping_since = work_ended if name in sidecar_names else None
            container = Container(spec, status, summary.version, deleting_since, stopping_since)
            summary.containers[name], facts = observe_container(before.get(name), container)
            yield from facts


def _deleting_since(pod: Object, backfilled: bool) -> datetime | None:
    """A container that ended at this time or later was stopped by the pod's deletion.

    If no version was missed, any end that is new in a terminating pod counts. Otherwise the API
    server's clock has to be compared with the node's.
    """
    metadata = pod["metadata"]
    if backfilled and (deadline := first_real_time(metadata.get("deletionTimestamp"))):
        with suppress(OverflowError):  # Kubernetes takes a grace period of any length
            return deadline - timedelta(seconds=metadata.get("deletionGracePeriodSeconds") or 0)
    return MIN_TIME if is_terminating(pod) else None


def _resize_problems(summary: PodSummary, pod: Object) -> Iterator[Fact]:
    pending = condition(pod, "PodResizePending")
    if not pending and (legacy := dig(pod, "status", "resize")) in ("Deferred", "Infeasible"):
        pending = {"status": "True", "reason": legacy}
    was, summary.resize_pending = summary.resize_pending, _resize_problem_key(pending)
    if pending and summary.resize_pending not in ("", was):
        yield _from_condition(summary, "resize_pending", "cannot be resized now", pending)

    progress = condition(pod, "PodResizeInProgress")
    failed = progress if progress and progress.get("reason") == "Error" else None
    was, summary.resize_failed = summary.resize_failed, _resize_problem_key(failed)
    if failed and summary.resize_failed not in ("", was):
        yield _from_condition(
            summary, "resize_failed", "could not be resized", failed, warning=True
        )


def _resize_problem_key(state: Object | None) -> str:
    """It has the generation, so that a further resize with the same problem is recorded too."""
    if not state or state.get("status") != "True":
        return ""
    return f"{state.get('reason')}/{state.get('observedGeneration', 0)}"


def _readiness(summary: PodSummary, pod: Object) -> Iterator[Fact]:
    state = condition(pod, "Ready") or {}
    was, was_changed = summary.ready, summary.ready_changed
    summary.ready, summary.ready_changed = state.get("status", ""), _transition_time(state)
    expected = summary.terminating or has_finished(pod) or state.get("reason") == "PodCompleted"

    def fact(ready: bool, state: Object) -> Fact:
        if ready:
            return _from_condition(summary, "ready", "is ready", state)
        warning = not (expected or unready_because_done(pod))
        return _from_condition(summary, "not_ready", "is not ready", state, warning=warning)

    ready = summary.ready == "True"
    if ready != (was == "True"):
        yield fact(ready, state)
    elif summary.ready == was and was_changed and (summary.ready_changed or MIN_TIME) > was_changed:
        # It flipped and flipped back between two versions. Only the second time is known.
        missed = fact(not ready, {"lastTransitionTime": state["lastTransitionTime"]})
        yield missed._replace(details={"missedFlap": True})
        yield fact(ready, state)


def _phase(summary: PodSummary, pod: Object) -> Iterator[Fact]:
    status = pod.get("status") or {}
    was, summary.phase = summary.phase, status.get("phase", "")
    if summary.phase in FINAL_PHASES and summary.phase != was:
        ends = [
            first_real_time(dig(entry, "state", "terminated", "finishedAt"))
            for _, field in CONTAINER_FIELDS
            for entry in status.get(field) or ()
        ]
        reason, details = summary.phase.lower(), _cause(status)
        time = max(filter(None, ends), default=None)
        text = _with_cause(f"Pod {reason}", details)
        yield Fact(reason, text, time, severity(reason == "failed"), details=details)


def _from_condition(
    summary: PodSummary, reason: str, text: str, state: Object, *, warning: bool = False
) -> Fact:
    details = _cause(state)
    message = _with_cause(f"Pod {text}", details)
    return Fact(
        reason,
        message,
        _transition_time(state),
        severity(warning),
        details=details,
        discriminator=summary.version,
    )


def _cause(state: Object) -> Details:
    return {key: state[key] for key in ("reason", "message") if state.get(key)}


def _with_cause(text: str, details: Details) -> str:
    cause = details.get("message") or details.get("reason")
    return f"{text}: {cause}" if cause else text


def _transition_time(state: Object) -> datetime | None:
    return first_real_time(state.get("lastTransitionTime"))


def _creation_time(pod: Object) -> datetime | None:
    return first_real_time(pod["metadata"].get("creationTimestamp"))
