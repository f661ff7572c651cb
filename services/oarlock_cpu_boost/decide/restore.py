"""What a revert puts back: only the values that are still the boost's own."""

from oarlock.keys import Object
from oarlock_cpu_boost.model.cpu import Amounts, containers_cpu
from oarlock_cpu_boost.model.marks import Marks
from oarlock_cpu_boost.model.pod_resources import PodResources


def cpu_to_restore(pod: Object, marks: Marks) -> dict[str, Amounts]:
    """The containers whose CPU is to change, each with what it should have."""
    current = containers_cpu(pod)
    wanted = {name: _restored(name, cpu, marks) for name, cpu in current.items()}
    changed = [name for name in current if wanted[name] != current[name]]

    # A resize may not change the QoS class, which someone else's values can make it do.
    resources = PodResources(pod)
    if resources.qos_class(current) == "Guaranteed":
        for name in changed:
            wanted[name] = wanted[name]._replace(request=wanted[name].limit)
    elif resources.qos_class(wanted) == "Guaranteed":
        # One limit that is a millicore above its request keeps the pod Burstable.
        name = next(name for name in changed if current[name].request != current[name].limit)
        wanted[name] = wanted[name]._replace(limit=(wanted[name].request or 0) + 1)
    return {name: wanted[name] for name in changed if wanted[name] != current[name]}


def _restored(name: str, current: Amounts, marks: Marks) -> Amounts:
    original = marks.originals.get(name, Amounts())
    # Upstream and earlier releases did not record what they set, so any value may be theirs.
    boosted = marks.boosted.get(name, current)
    request, limit = current
    # A boost lowers nothing, and a resize cannot take away a value that was not recorded.
    if request is not None and request == boosted.request and original.request is not None:
        request = min(request, original.request)
    if limit == boosted.limit and original.limit:
        limit = min(limit, original.limit) if limit else original.limit
        limit = max(limit, request or 0)
    return Amounts(request, limit)
