"""Pods that an eviction does not remove. kubectl waits for them for ever."""

from oarlock.keys import POD, Object
from oarlock.objects import has_finished, is_terminating
from oarlock.times import parse_time
from oarlock_transition_rule.decide.drain.facts import Cause, Hold
from oarlock_transition_rule.decide.drain.placement import Nodes
from oarlock_transition_rule.model.names import NODE
from oarlock_transition_rule.model.pods import name_of
from oarlock_transition_rule.model.policy.zone_budget import node_of

_OVERDUE_MINUTES = 5


def why_it_lingers(pod: Object, nodes: Nodes, now: float) -> Hold | None:
    """None if it would go once it is evicted."""
    if node_of(pod) in nodes.unreachable and not has_finished(pod):
        reason = "the node does not answer, so an evicted pod stays terminating"
        return Hold(Cause.FAULT, NODE.name, node_of(pod), "", reason)
    if is_terminating(pod):
        grace_ends = parse_time(pod["metadata"]["deletionTimestamp"]).timestamp()
        if now - grace_ends > _OVERDUE_MINUTES * 60:
            reason = (
                f"it is still terminating over {_OVERDUE_MINUTES} minutes after its grace period: "
                "look at its finalizers and its kubelet"
            )
            return Hold(Cause.FAULT, POD.name, name_of(pod), "", reason)
    return None
