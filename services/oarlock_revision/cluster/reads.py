"""Reading a Revision's children, and the objects that bear on them."""

import asyncio
from collections.abc import Collection

from oarlock import Context, NotServed, Object
from oarlock.keys import DEPLOYMENT, ENDPOINT_SLICE, HPA, LIMIT_RANGE, POD
from oarlock.objects import has_finished, is_terminating
from oarlock_revision.model.builds import Build
from oarlock_revision.model.conditions import is_observed
from oarlock_revision.model.names import OPTIONAL_CHILDREN, Child, pod_selector
from oarlock_revision.model.observed import Observed

# Only these fields are returned, and only a change to one runs the key again.
_CHILD_FIELDS = (
    "metadata.labels",
    "metadata.annotations",
    "metadata.ownerReferences",
    "metadata.creationTimestamp",
    "metadata.deletionTimestamp",
    "spec",
    "data",
)
_POD_FIELDS = (
    "metadata.deletionTimestamp",
    "status.phase",
    "status.conditions",
    "status.containerStatuses",
    "status.initContainerStatuses",
)
_HPA_FIELDS = ("spec.scaleTargetRef", "metadata.ownerReferences", "metadata.deletionTimestamp")


async def observe(
    ctx: Context, revision: Object, enabled: Collection[Child], persisted: Collection[Child]
) -> Observed:
    """Read the children and the endpoints.

    An optional child is read if the settings enable it, or the status says that it may exist.
    """
    found: dict[Child, Object | None] = {}

    async def read(child: Child) -> None:
        if child in OPTIONAL_CHILDREN and child not in (*enabled, *persisted):
            return
        name = child.name_for(ctx.key.name)
        conditions = ("status.conditions",) if child in (Child.DEPLOYMENT, Child.HPA) else ()
        live = child == Child.LOG_CONFIG  # the gateway keeps no ConfigMap's data
        if live and child in enabled:
            await ctx.wake_on(child.kind, name)
        try:
            found[child] = await ctx.get(
                child.kind, name, fields=(*_CHILD_FIELDS, *conditions), live=live
            )
        except NotServed:
            if child != Child.VPA:
                raise

    _, endpoint_slices = await asyncio.gather(
        asyncio.gather(*map(read, Child)),
        ctx.list(
            ENDPOINT_SLICE,
            selector={"kubernetes.io/service-name": Child.SERVICE.name_for(ctx.key.name)},
            fields=["endpoints", "metadata.ownerReferences"],
        ),
    )
    return Observed(revision["metadata"]["uid"], found, endpoint_slices)


async def read_pods(ctx: Context, revision: Object) -> list[Object]:
    """Without those that have ended, whose last state says nothing about their replacements."""
    pods = await ctx.list(POD, selector=pod_selector(revision), fields=_POD_FIELDS)
    return [pod for pod in pods if not _has_ended(pod)]


async def is_deployment_ahead(ctx: Context) -> bool:
    """Whether Kubernetes has yet to act on the Deployment's spec."""
    name = Child.DEPLOYMENT.name_for(ctx.key.name)
    fields = ("metadata.generation", "status.observedGeneration")
    deployment = await ctx.get(DEPLOYMENT, name, fields=fields)
    return bool(deployment and not is_observed(deployment))


async def read_build(ctx: Context, build: Build) -> Object | None:
    return await ctx.get(build.kind, build.name, fields=["status.conditions"], optional=True)


async def read_limit_ranges(ctx: Context) -> list[Object]:
    return await ctx.list(LIMIT_RANGE, fields=["spec"])


async def read_hpas_targeting(ctx: Context, deployment: Object) -> list[Object]:
    """Whoever owns them. The target is matched by its name alone."""
    where = ("spec.scaleTargetRef.name", deployment["metadata"]["name"])
    return await ctx.list(HPA, where=where, fields=_HPA_FIELDS)


def _has_ended(pod: Object) -> bool:
    return is_terminating(pod) or has_finished(pod)
