"""The replica guard: an update of an autoscaled workload keeps its live replica count."""

from collections.abc import Iterable

from oarlock.admission import Allow, Review
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import is_terminating
from oarlock_hpa_marker.decide.label import is_marked
from oarlock_hpa_marker.model.autoscalers import describe_scaling, scales_to_zero


def changes_marked_count(review: Review, label_key: str) -> bool:
    """Whether it is worth asking which autoscalers the object has."""
    live = dig(review.old_object, "spec", "replicas")
    return (
        review.operation == "UPDATE"
        and not review.subresource
        # The old object decides: a manifest seldom carries the label, so a replace drops it.
        and is_marked(review.old_object, label_key)
        and isinstance(live, int)
        and dig(review.object, "spec", "replicas") != live
    )


def retain_replicas(review: Review, autoscalers: Iterable[Object]) -> Allow:
    """The verdict on an update that changes a marked count, given the object's autoscalers."""
    live = dig(review.old_object, "spec", "replicas")
    asked = dig(review.object, "spec", "replicas")
    # An autoscaler that never scales to 0 may never raise from 0 either, so an update must.
    scaling = [
        autoscaler
        for autoscaler in autoscalers
        if not is_terminating(autoscaler) and (live or scales_to_zero(autoscaler))
    ]
    if not scaling:
        return Allow()
    if dig(review.object, "spec") is None:
        operation = {"op": "add", "path": "/spec", "value": {"replicas": live}}
    else:
        operation = {"op": "add", "path": "/spec/replicas", "value": live}
    kept = f"spec.replicas stays at {live}, not {'unset' if asked is None else asked}"
    warning = f"{kept}: {describe_scaling(scaling)}; use kubectl scale to change it"
    return Allow(patch=[operation], warnings=[warning], reason=kept)


def scales_spec_replicas(crd: Object) -> bool:
    """Whether that is the field behind a CRD's `scale`. A Prometheus's is `spec.shards`."""
    return any(
        dig(version, "subresources", "scale", "specReplicasPath") == ".spec.replicas"
        for version in crd["spec"]["versions"]
    )
