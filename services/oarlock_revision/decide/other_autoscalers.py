"""Leaving a Deployment's count to an autoscaler that is not the Revision's own."""

from collections.abc import Iterable
from dataclasses import replace

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, controller_of, is_terminating
from oarlock_revision.model.names import IN_RESERVE, REVISION
from oarlock_revision.model.persisted_status import PersistedStatus
from oarlock_revision.model.scaling import Scaling


def effective_scaling(
    revision: Object, deployment: Object, scaling: Scaling, hpas: Iterable[Object]
) -> Scaling:
    """For an Active Revision whose own `scaling` would change the count.

    `hpas` are those whose target has the Deployment's name. KEDA works through an HPA too.
    """
    if not (scaling.foreign or any(map(_is_foreign_hpa, hpas))):
        return scaling
    at_zero = not deployment["spec"]["replicas"]
    scaled_to_zero = at_zero and not _was_in_reserve(revision, deployment)
    return replace(scaling, foreign=True, scaled_to_zero=scaled_to_zero)


def _is_foreign_hpa(hpa: Object) -> bool:
    """One that a Revision made is ours, or is about to be deleted."""
    target = hpa["spec"]["scaleTargetRef"]
    return (
        target.get("apiVersion", "").startswith("apps/")
        and target["kind"] in ("Deployment", "deployment")
        and dig(controller_of(hpa), "kind") != REVISION.name
        and not is_terminating(hpa)
    )


def _was_in_reserve(revision: Object, deployment: Object) -> bool:
    """Whether a count of 0 is ours. `managedFields` names no one for a 0 set through `scale`."""
    return PersistedStatus.of(revision).in_reserve or IN_RESERVE in annotations(deployment)
