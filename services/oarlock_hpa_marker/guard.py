"""The replica guard: an update of a labelled workload keeps its live replica count."""

from oarlock import Object
from oarlock.admission import Allow, Review
from oarlock.fields import dig
from oarlock_hpa_marker.label import is_marked

PATH = "/retain-replicas"


def retain_replicas(review: Review, label: str) -> Allow:
    # The old object decides: a manifest seldom carries the label, so a replace drops it.
    if (
        review.operation != "UPDATE"
        or review.subresource
        or not is_marked(review.old_object, label)
    ):
        return Allow()
    live = dig(review.old_object, "spec", "replicas")
    asked = dig(review.object, "spec", "replicas")
    # An HPA never raises a workload from 0, so an update must be able to.
    if not isinstance(live, int) or live == 0 or asked == live:
        return Allow()
    operation: Object = {"op": "add", "path": "/spec/replicas", "value": live}
    if dig(review.object, "spec") is None:
        operation |= {"path": "/spec", "value": {"replicas": live}}
    kept = f"spec.replicas stays at {live}, not {'unset' if asked is None else asked}"
    warning = f"{kept}: this {review.kind.name} is labelled {label}; use kubectl scale to change it"
    return Allow(patch=[operation], warnings=[warning], reason=kept)
