"""Reads the boost that owns a pod, and whether a cluster boost still has a claim on it."""

from collections.abc import Sequence

from oarlock import Context, Key, Kind, Object
from oarlock.fields import Field
from oarlock.keys import NAMESPACE
from oarlock_cpu_boost.decide.choice import NAMESPACE_FIELDS, why_claim_ended
from oarlock_cpu_boost.model.kinds import CLUSTER_BOOST, owning_boost


async def read_owner(ctx: Context, pod: Object, fields: Sequence[Field] = ()) -> Object | None:
    """None if it is gone. `fields` are those to read, beside what `why_released` needs."""
    key = owning_boost(pod)
    if not key:
        return None
    if key.kind != CLUSTER_BOOST:
        return await ctx.get(key.kind, key.name, fields=fields, optional=True)
    fields = [*fields, "namespaceSelector"] if fields else ()
    boost = await ctx.get(key.kind, key.name, namespace="", fields=fields, optional=True)
    if not boost and ctx.cached:  # a webhook may learn of a new CRD before this gateway does
        return await ctx.get(key.kind, key.name, namespace="", optional=True, live=True)
    return boost


async def why_released(ctx: Context, pod: Object, boost: Object | None) -> str:
    """Why the pod's cluster boost no longer covers it; empty if it does, or is of the other kind.

    The read makes the pod depend on its own Namespace, so a change there wakes only its pods.
    """
    if not boost or Kind.of(boost) != CLUSTER_BOOST:
        return ""
    name = Key.of(pod).namespace
    namespace = await ctx.get(NAMESPACE, name, namespace="", fields=NAMESPACE_FIELDS)
    if namespace and why_claim_ended(pod, namespace, boost):
        # The webhook may have asked the API server, and so have seen newer labels than the cache.
        namespace = await ctx.confirm(namespace)
    return why_claim_ended(pod, namespace, boost)
