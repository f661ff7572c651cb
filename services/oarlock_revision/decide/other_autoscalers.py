"""Leaving a Deployment's count to an autoscaler that is not the Revision's own."""

from dataclasses import replace

from oarlock import Context, Object
from oarlock.fields import dig
from oarlock.keys import HPA
from oarlock.objects import annotations, controller_of, is_terminating
from oarlock_revision.model.names import IN_RESERVE, REVISION
from oarlock_revision.model.persisted_status import Record
from oarlock_revision.model.scaling import Scaling

_HPA_FIELDS = ("spec.scaleTargetRef", "metadata.ownerReferences", "metadata.deletionTimestamp")


async def scaling_in_force(
    ctx: Context, revision: Object, deployment: Object, scaling: Scaling
) -> Scaling:
    """For an Active Revision whose own `scaling` would change the count."""
    if not scaling.foreign:
        # KEDA works through an HPA too.
        where = ("spec.scaleTargetRef.name", deployment["metadata"]["name"])
        if not any(map(_is_foreign_hpa, await ctx.list(HPA, where=where, fields=_HPA_FIELDS))):
            return scaling
    idle = not deployment["spec"]["replicas"] and not _was_in_reserve(revision, deployment)
    return replace(scaling, foreign=True, idle=idle)


def _is_foreign_hpa(hpa: Object) -> bool:
    """One that a Revision made is ours, or on its way out."""
    target = hpa["spec"]["scaleTargetRef"]
    return (
        target.get("apiVersion", "").startswith("apps/")
        and target["kind"] in ("Deployment", "deployment")
        and dig(controller_of(hpa), "kind") != REVISION.name
        and not is_terminating(hpa)
    )


def _was_in_reserve(revision: Object, deployment: Object) -> bool:
    """Whether a count of 0 is ours. `managedFields` names no one for a 0 set through `scale`."""
    return Record.of(revision).in_reserve or IN_RESERVE in annotations(deployment)
