"""The verdicts of the two webhooks."""

from collections.abc import Iterator
from datetime import datetime

from oarlock.admission import Allow, Deny, Verdict, pointer
from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_cpu_boost.decide.plan import Plan, plan_boost
from oarlock_cpu_boost.model.boost import Boost, parse_boost
from oarlock_cpu_boost.model.cpu import describe_changes, quantity
from oarlock_cpu_boost.model.marks import MARK, Marks, read_marks
from oarlock_cpu_boost.model.quotas import Constraints

MUTATE_PATH = "/mutate-v1-pod"
VALIDATE_PATH = "/validate-autoscaling-x-k8s-io-v1alpha1-startupcpuboost"

_ANNOTATION_BYTES = 256 << 10
"""The API server's limit on all of an object's annotations."""


def boost_pod(
    pod: Object, boost: Boost, constraints: Constraints, now: datetime, *, remove_limits: bool
) -> tuple[Allow, Marks | None]:
    """The verdict, and the marks that it puts on the pod if it boosts it."""
    try:
        if (copied := read_marks(pod)) and copied.active:
            return Allow(warnings=_saying(boost, "the pod is marked as boosted already")), None
    except InvalidInput as error:
        return unboosted(boost, str(error)), None

    plan = plan_boost(pod, boost, constraints, remove_limits=remove_limits)
    if not plan.boosted:
        return Allow(warnings=_saying(boost, *plan.warnings)), None
    marks = Marks(now, plan.originals, boosted=plan.boosted)
    annotation = marks.encode()
    marked = {**annotations(pod), MARK: annotation}
    if sum(len(key) + len(value.encode()) for key, value in marked.items()) > _ANNOTATION_BYTES:
        return unboosted(boost, "its annotations leave no room"), None
    verdict = Allow(
        patch=[
            *_set_cpu(pod, plan),
            _set_mark(pod, "labels", boost.name),
            _set_mark(pod, "annotations", annotation),
        ],
        warnings=_saying(boost, *plan.warnings),
        reason=f"{boost.name} boosts {describe_changes(plan.originals, plan.boosted)}",
    )
    return verdict, marks


def unboosted(boost: Boost, why: str) -> Allow:
    return Allow(warnings=_saying(boost, f"the pod is not boosted: {why}"))


def validate_boost(new: Object, old: Object | None) -> Verdict:
    """An update that changes nothing of a stored fault passes, so it can still be labelled."""
    boost = parse_boost(new)
    stored = set(parse_boost(old).problems if old else ())
    if any(problem not in stored for problem in boost.problems):
        return Deny.invalid(boost.problems, boost.warnings)
    kept = [f"no pod is boosted: {where}: {problem}" for where, problem in boost.problems]
    return Allow(warnings=[*kept, *boost.warnings])


def _saying(boost: Boost, *warnings: str) -> list[str]:
    return [f"StartupCPUBoost {boost.name}: {warning}" for warning in warnings]


def _set_cpu(pod: Object, plan: Plan) -> Iterator[Object]:
    for index, container in enumerate(pod["spec"]["containers"]):
        if (name := container["name"]) not in plan.boosted:
            continue
        sides = zip(("requests", "limits"), plan.originals[name], plan.boosted[name], strict=True)
        for side, old, new in sides:
            if new == old:
                continue
            path = f"/spec/containers/{index}/resources/{side}/cpu"
            if new is None:
                yield {"op": "remove", "path": path}
            else:
                yield {"op": "replace", "path": path, "value": quantity(new)}


def _set_mark(pod: Object, where: str, value: str) -> Object:
    if pod["metadata"].get(where):
        return {"op": "add", "path": pointer("metadata", where, MARK), "value": value}
    return {"op": "add", "path": pointer("metadata", where), "value": {MARK: value}}
