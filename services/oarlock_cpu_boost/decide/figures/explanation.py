"""Which boost applied to a stored pod and by how much, or why none did."""

import contextlib
from collections.abc import Mapping, Sequence

from oarlock.errors import InvalidInput, one_line
from oarlock.keys import Key, Object
from oarlock.objects import labels
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cpu_boost.decide.choice import NotBoosted, choose
from oarlock_cpu_boost.model.boost import Boost
from oarlock_cpu_boost.model.figures.record import Outcome, read_record
from oarlock_cpu_boost.model.kinds import labelled_boost, owning_boost
from oarlock_cpu_boost.model.marks import read_marks

_OUTCOMES = {
    Outcome.BOOSTED: pb.BOOST_OUTCOME_BOOSTED,
    Outcome.CONTROL: pb.BOOST_OUTCOME_CONTROL,
    Outcome.SKIPPED: pb.BOOST_OUTCOME_SKIPPED,
}
_MOST_BOOSTS = 3


def explain_marked(pod: Object) -> pb.ExplainPodResponse | None:
    """From its record or, if upstream or an earlier release boosted it, from upstream's marks."""
    marks = None
    with contextlib.suppress(InvalidInput):  # the pod's reconcile reports that
        marks = read_marks(pod)
    if record := read_record(pod):
        boost = labelled_boost(pod["metadata"]["namespace"], record.boost)
        answer = _about(boost, _OUTCOMES[record.outcome], record.reason or "", record.message)
        _add_containers(answer, record.cpu)
        answer.active = bool(record.outcome is Outcome.BOOSTED and marks and marks.active)
        if record.reverted_at:
            answer.revert_time.FromDatetime(record.reverted_at)
        return answer
    if marks and (owner := owning_boost(pod)):
        answer = _about(owner, pb.BOOST_OUTCOME_BOOSTED)
        changes = {
            name: (str(marks.originals[name]), str(to)) for name, to in marks.boosted.items()
        }
        _add_containers(answer, changes)
        answer.active = marks.active
        return answer
    return None


def explain_unmarked(
    pod: Object, namespace: Object | None, boosts: Sequence[Boost], idle: str
) -> pb.ExplainPodResponse:
    """By the boosts as they are now. `idle` says why cpu-boost would now leave the pod alone."""
    choice = choose(pod, namespace, boosts)
    if choice.reason is NotBoosted.NO_MATCH:
        return _explain_no_match(pod, namespace, boosts)
    boost = choice.selected
    if choice.reason or not boost:
        return not_boosted(choice.reason or "", choice.message, boost)
    if pod["metadata"]["creationTimestamp"] < boost.obj["metadata"]["creationTimestamp"]:
        message = f"the pod is older than {boost.title}, and only new pods are boosted"
        return not_boosted("OlderThanBoost", message, boost)
    if idle:
        return not_boosted("Inactive", f"{boost.title} selects the pod, but {idle}", boost)
    message = (
        f"{boost.title} selects the pod now, but left no record on it. When the pod was created, "
        "the boost was not yet active or did not select it, or cpu-boost was paused, down or of an "
        "earlier release"
    )
    return not_boosted("NotRecorded", message, boost)


def not_boosted(reason: str, message: str, boost: Boost | None = None) -> pb.ExplainPodResponse:
    return _about(boost.key if boost else None, pb.BOOST_OUTCOME_NONE, reason, message)


def _explain_no_match(
    pod: Object, namespace: Object | None, boosts: Sequence[Boost]
) -> pb.ExplainPodResponse:
    misses = []
    for boost in sorted(boosts, key=lambda each: (each.is_cluster_wide, each.name)):
        if boost.selector and not boost.selector.matches(labels(pod)):
            misses.append(f"{boost.title} selects pods with {boost.selector}")
        elif boost.namespace_selector and namespace and not boost.selects_namespace(namespace):
            misses.append(f"{boost.title} selects namespaces with {boost.namespace_selector}")
        elif boost.unusable:
            return not_boosted("Invalid", f"{boost.title} boosts nothing: {boost.unusable}", boost)
    if len(misses) > _MOST_BOOSTS:
        misses[_MOST_BOOSTS:] = [f"and there are {len(misses) - _MOST_BOOSTS} more"]
    return not_boosted(NotBoosted.NO_MATCH, "; ".join(["no boost selects the pod", *misses]))


def _about(
    boost: Key | None, outcome: pb.BoostOutcome.ValueType, reason: str = "", message: str = ""
) -> pb.ExplainPodResponse:
    return pb.ExplainPodResponse(
        outcome=outcome,
        boost_kind=boost.kind.name if boost else "",
        boost_name=boost.name if boost else "",
        reason=reason,
        message=one_line(message),
    )


def _add_containers(answer: pb.ExplainPodResponse, cpu: Mapping[str, tuple[str, str]]) -> None:
    """Each container's own CPU and its boosted CPU are given as `request/limit`."""
    for name, (own, boosted) in cpu.items():
        request, _, limit = own.replace("none", "").partition("/")
        boosted_request, _, boosted_limit = boosted.replace("none", "").partition("/")
        answer.containers.add(
            name=name,
            request=request,
            limit=limit,
            boosted_request=boosted_request,
            boosted_limit=boosted_limit,
        )
