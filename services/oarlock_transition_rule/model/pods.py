"""What a pod's own fields say about it."""

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, has_finished, is_terminating, is_true, labels
from oarlock.times import parse_time
from oarlock_transition_rule.model.names import CONTROL_LABEL, SERVICE_AVAILABLE_LABEL


def uid_of(obj: Object) -> str:
    return str(obj["metadata"]["uid"])


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def is_leaving(pod: Object) -> bool:
    return is_terminating(pod) or has_finished(pod)


def is_serving(pod: Object) -> bool:
    """Available, unless an unavailability function says otherwise."""
    ready = is_true(pod, "Ready")
    controlled = labels(pod).get(CONTROL_LABEL) == "true"
    out_of_service = controlled and SERVICE_AVAILABLE_LABEL not in labels(pod)
    return ready and not out_of_service and not is_leaving(pod)


def created_at(pod: Object) -> float:
    return parse_time(pod["metadata"]["creationTimestamp"]).timestamp()


def ended_at(pod: Object) -> float:
    """When a leaving pod was deleted or finished, whichever came first."""
    metadata, ends = pod["metadata"], []
    if is_terminating(pod):
        grace = metadata.get("deletionGracePeriodSeconds") or 0
        ends.append(parse_time(metadata["deletionTimestamp"]).timestamp() - grace)
    unready_since = dig(condition(pod, "Ready"), "lastTransitionTime")
    if has_finished(pod) and unready_since:
        ends.append(parse_time(unready_since).timestamp())
    return max(created_at(pod), min(ends, default=0))
