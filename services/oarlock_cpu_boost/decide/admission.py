"""The verdicts of the two webhooks."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from oarlock.admission import Allow, Deny, Verdict, pointer
from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_cpu_boost.decide.plan import Plan, plan_boost
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.boost_parser import parse_boost
from oarlock_cpu_boost.model.constraints import Constraints
from oarlock_cpu_boost.model.cpu import SIDES, describe_changes, format_millis
from oarlock_cpu_boost.model.figures.reasons import Reason, Shortfall
from oarlock_cpu_boost.model.marks import MARK, Marks, read_marks

_MAX_ANNOTATION_BYTES = 256 << 10
"""The API server's limit on all of an object's annotations."""


class Admission(NamedTuple):
    verdict: Allow
    marks: Marks | None
    """Those that the verdict puts on the pod."""
    plan: Plan


def boost_pod(
    pod: Object, boost: Boost, constraints: Constraints, now: datetime, *, remove_limits: bool
) -> Admission:
    try:
        copied_marks = read_marks(pod)
    except InvalidInput as error:
        return skip_pod(boost, Reason.ALREADY_MARKED, str(error))
    if copied_marks and copied_marks.active:
        why = Shortfall(Reason.ALREADY_MARKED, "the pod is marked as boosted already")
        return Admission(Allow(warnings=_warnings(boost, why.message)), None, Plan(shortfall=why))

    plan = plan_boost(pod, boost, constraints, remove_limits=remove_limits)
    if not plan.boosted:
        return Admission(Allow(warnings=_warnings(boost, *plan.warnings)), None, plan)
    marks = Marks(now, plan.originals, boosted=plan.boosted)
    annotation = marks.encode()
    if not annotations_fit({**annotations(pod), MARK: annotation}):
        return skip_pod(boost, Reason.TOO_LARGE, "its annotations leave no room")
    verdict = Allow(
        patch=[
            *_cpu_operations(pod, plan),
            _mark_operation(pod, "labels", boost.label),
            _mark_operation(pod, "annotations", annotation),
        ],
        warnings=_warnings(boost, *plan.warnings),
        reason=f"{boost.label} boosts {describe_changes(plan.originals, plan.boosted)}",
    )
    return Admission(verdict, marks, plan)


def skip_pod(boost: Boost, reason: Reason, message: str) -> Admission:
    plan = Plan.skipping(Shortfall(reason, message))
    return Admission(Allow(warnings=_warnings(boost, *plan.warnings)), None, plan)


def annotations_fit(pod_annotations: Mapping[str, str], *, spare: int = 0) -> bool:
    size = sum(len(key) + len(value.encode()) for key, value in pod_annotations.items())
    return size + spare <= _MAX_ANNOTATION_BYTES


def validate_boost(new: Object, old: Object | None) -> Verdict:
    """An update that adds no fault passes, so a stored boost with one can still be labelled."""
    boost = parse_boost(new)
    old_problems = set(parse_boost(old).problems if old else ())
    if any(problem not in old_problems for problem in boost.problems):
        return Deny.invalid(boost.problems, boost.warnings)
    remaining = [f"no pod is boosted: {where}: {problem}" for where, problem in boost.problems]
    return Allow(warnings=[*remaining, *boost.warnings])


def _warnings(boost: Boost, *texts: str) -> list[str]:
    return [f"{boost.title}: {text}" for text in texts]


def _cpu_operations(pod: Object, plan: Plan) -> Iterator[Object]:
    for index, container in enumerate(pod["spec"]["containers"]):
        name = container["name"]
        if name not in plan.boosted:
            continue
        for side, old, new in zip(SIDES, plan.originals[name], plan.boosted[name], strict=True):
            if new == old:
                continue
            path = f"/spec/containers/{index}/resources/{side}/cpu"
            if new is None:
                yield {"op": "remove", "path": path}
            else:
                yield {"op": "replace", "path": path, "value": format_millis(new)}


def _mark_operation(pod: Object, field: str, value: str) -> Object:
    if pod["metadata"].get(field):
        return {"op": "add", "path": pointer("metadata", field, MARK), "value": value}
    return {"op": "add", "path": pointer("metadata", field), "value": {MARK: value}}
