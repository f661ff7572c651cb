"""When a workload's rollout ends, or stalls."""

from collections.abc import Iterator
from typing import NamedTuple

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, condition
from oarlock_observer.decide.tracked_fields import REVISION
from oarlock_observer.model.facts import Fact
from oarlock_observer.model.summaries import ObjectSummary
from oarlock_observer.model.timestamps import first_real_time

_COMPLETE = "NewReplicaSetAvailable"
_STALLED = "ProgressDeadlineExceeded"


class _Counts(NamedTuple):
    wanted: int
    present: int
    updated: int
    available: int


def is_under_way(obj: Object) -> bool:
    """For a workload that is seen for the first time. A pod that is merely down does not count."""
    counts = _counts(obj)
    if not counts:
        return False
    reason = dig(condition(obj, "Progressing"), "reason", default=_COMPLETE)
    behind = counts.updated < max(counts.wanted, counts.present)
    return behind or reason != _COMPLETE or not _status_is_current(obj)


def observe_rollout(summary: ObjectSummary, obj: Object) -> Iterator[Fact]:
    """Updates the summary."""
    counts = _counts(obj)
    if not counts:
        return
    progress = condition(obj, "Progressing") or {}
    reason, updated_at = progress.get("reason"), progress.get("lastUpdateTime")
    # The condition keeps its last word for a while after a new rollout has begun.
    stamp = f"{reason}/{updated_at}" if reason in (_COMPLETE, _STALLED) else ""
    is_news, summary.progress = stamp != summary.progress, stamp
    time = first_real_time(updated_at) if stamp and is_news else None
    rollout = annotations(obj).get(REVISION) or str(obj["metadata"].get("generation", ""))
    if summary.rolling and len(set(counts)) == 1 and _status_is_current(obj):
        summary.rolling = False
        text = f"Rollout is complete: {counts.available} of {counts.wanted} pods are available"
        yield Fact("rollout_complete", text, time, discriminator=rollout or summary.version)
    elif reason == _STALLED and is_news:
        text = (
            f"Rollout has passed its deadline: {counts.updated} of {counts.wanted} pods are "
            f"updated, and {counts.available} are available"
        )
        yield Fact("rollout_stalled", text, time, "Warning", discriminator=stamp)


def _counts(obj: Object) -> _Counts | None:
    """None for a kind that has no rollouts."""
    status, kind = obj.get("status") or {}, obj.get("kind")
    if "desiredNumberScheduled" in status:
        wanted = present = status["desiredNumberScheduled"]
        updated, available = status.get("updatedNumberScheduled"), status.get("numberAvailable")
    elif kind in ("Deployment", "StatefulSet") or "updatedReplicas" in status:
        wanted, present = dig(obj, "spec", "replicas", default=1), status.get("replicas")
        updated = status.get("updatedReplicas")
        available = status.get("availableReplicas", status.get("readyReplicas"))
        if kind == "Deployment":  # ready is not enough, and 0 is left out
            available = status.get("availableReplicas")
    else:
        return None
    counts = [count or 0 for count in (wanted, present, updated, available)]
    return _Counts(*counts) if all(isinstance(count, int) for count in counts) else None


def _status_is_current(obj: Object) -> bool:
    # Some custom kinds give the number as text.
    return str(dig(obj, "status", "observedGeneration")) == str(obj["metadata"].get("generation"))
