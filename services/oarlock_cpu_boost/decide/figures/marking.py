"""What is written into a pod's record: at admission, and with its revert."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import msgspec

from oarlock.admission import Allow, pointer
from oarlock.errors import one_line
from oarlock.keys import Object
from oarlock.objects import annotations, controller_of, labels
from oarlock_cpu_boost.decide.admission import Admission, annotations_fit
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.figures.record import (
    CONTROL,
    LAST_RESTART,
    MAX_MESSAGE_LENGTH,
    RECORD,
    UNCOUNTED,
    WHOLE_POD,
    Outcome,
    Record,
    RestartBoost,
    extra_millicores,
)
from oarlock_cpu_boost.model.figures.stored import Workload
from oarlock_cpu_boost.model.figures.workloads import MAX_NAME_LENGTH, template_of
from oarlock_cpu_boost.model.marks import MARK, Marks

_ROOM_TO_GROW = 256
"""Bytes for what a revert adds to the record."""


def record_of(
    pod: Object, boost: Boost, workload: Workload, admission: Admission, now: datetime
) -> Record:
    plan, metadata = admission.plan, pod["metadata"]
    raised = {name: cpu for name, cpu in plan.boosted.items() if cpu != plan.originals[name]}
    return Record(
        version=1,
        outcome=Outcome.BOOSTED if raised else Outcome.SKIPPED,
        reason=plan.shortfall.reason if plan.shortfall else None,
        message=one_line(plan.shortfall.message, MAX_MESSAGE_LENGTH) if plan.shortfall else "",
        boost=boost.label,
        boost_uid=boost.uid,
        policy=boost.policy_hash,
        pod=(metadata.get("name") or metadata.get("generateName") or "")[:MAX_NAME_LENGTH],
        admitted_at=now,
        workload_kind=workload.kind,
        workload_name=workload.name,
        template=template_of(pod) if raised else "",
        cpu={name: (str(plan.originals[name]), str(cpu)) for name, cpu in raised.items()},
        extra_millicores=extra_millicores(plan.originals, raised),
    )


def with_record(pod: Object, admission: Admission, record: Record) -> Allow:
    """The verdict with the record added. A pod whose annotations have no room goes without."""
    verdict = admission.verdict
    added = {RECORD: record.encode(), UNCOUNTED: WHOLE_POD}
    marks = {MARK: admission.marks.encode()} if admission.marks else {}
    if not annotations_fit(annotations(pod) | marks | added, spare=_ROOM_TO_GROW):
        return verdict
    patch = [*verdict.patch, *_add("annotations", added, exists=bool(annotations(pod) or marks))]
    if record.outcome is Outcome.CONTROL:
        patch += _add("labels", {CONTROL: "true"}, exists=bool(labels(pod)))
    else:
        patch += _remove_copied_label(pod)
    reason = verdict.reason or f"{record.boost} skips the pod: {record.reason}"
    return replace(verdict, patch=patch, reason=reason)


def as_control(pod: Object, admission: Admission, record: Record) -> Allow:
    """The verdict on a pod that `admission` would have boosted."""
    unboosted = Allow(reason=f"{record.boost} leaves the pod to its control group")
    control = msgspec.structs.replace(record, outcome=Outcome.CONTROL)
    return with_record(pod, Admission(unboosted, None, admission.plan), control)


def without_record(pod: Object) -> Allow:
    """The verdict on a pod that no boost applies to, and that may be a copy of one that it did."""
    patch = [_remove("annotations", key) for key in (RECORD, UNCOUNTED) if key in annotations(pod)]
    patch += _remove_copied_label(pod)
    return Allow(patch, reason="remove another pod's record") if patch else Allow()


def note_revert(pod: Object, record: Record, marks: Marks, at: datetime) -> dict[str, str]:
    """The annotations that say when a boost ended."""
    if marks.boosted_at == record.admitted_at:
        return {RECORD: msgspec.structs.replace(record, reverted_at=at).encode()}
    restart = RestartBoost(marks.boosted_at, at, extra_millicores(marks.originals, marks.boosted))
    return {
        RECORD: msgspec.structs.replace(record, last_restart=restart).encode(),
        UNCOUNTED: annotations(pod).get(UNCOUNTED, LAST_RESTART),
    }


def _remove_copied_label(pod: Object) -> list[Object]:
    """Not one from a template: a controller that selects by it would make pods without end."""
    is_copy = CONTROL in labels(pod) and not controller_of(pod)
    return [_remove("labels", CONTROL)] if is_copy else []


def _add(field: str, values: dict[str, str], *, exists: bool) -> Iterator[Object]:
    if not exists:
        yield {"op": "add", "path": pointer("metadata", field), "value": values}
        return
    for key, value in values.items():
        yield {"op": "add", "path": pointer("metadata", field, key), "value": value}


def _remove(field: str, key: str) -> Object:
    return {"op": "remove", "path": pointer("metadata", field, key)}
