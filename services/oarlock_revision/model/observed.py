"""What exists of a Revision in the cluster."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from oarlock import Context, Object
from oarlock.errors import NotServed
from oarlock.fields import dig
from oarlock.keys import ENDPOINT_SLICE, POD
from oarlock.objects import controller_of, is_terminating, labels
from oarlock_revision.decide.children import pod_selector
from oarlock_revision.model.names import KNATIVE_HASH_LABEL, OPTIONAL_CHILDREN, Child

_CHILD_FIELDS = (
    *(f"metadata.{name}" for name in ("labels", "annotations", "ownerReferences")),
    *("metadata.creationTimestamp", "metadata.deletionTimestamp"),
    *("spec", "data"),
)
_POD_FIELDS = (
    *("metadata.deletionTimestamp", "status.phase"),
    *(f"status.{name}" for name in ("conditions", "containerStatuses", "initContainerStatuses")),
)


@dataclass(frozen=True)
class Observed:
    uid: str
    """The Revision's."""
    found: Mapping[Child, Object | None] = field(default_factory=dict)
    """What bears each child's name, whoever owns it. No entry if not served, or not read."""
    slices: Sequence[Object] = ()
    pods: Sequence[Object] = ()
    """Read only while they may explain why the Revision is not Ready."""

    def is_foreign(self, child: Child) -> bool:
        obj = self.found.get(child)
        return obj is not None and dig(controller_of(obj), "uid") != self.uid

    def owned(self, child: Child) -> Object | None:
        """The child, if it is the Revision's and not on its way out."""
        obj = self.found.get(child)
        return obj if obj and not self.is_foreign(child) and not is_terminating(obj) else None

    def having(self, child: Child, obj: Object | None) -> "Observed":
        return replace(self, found={**self.found, child: obj})

    @property
    def replicas(self) -> int:
        count: int = dig(self.owned(Child.DEPLOYMENT), "spec", "replicas", default=0)
        return count

    @property
    def ready_pods(self) -> int:
        """Those behind the Service. A pod may be in several slices, as with two IP families."""
        service = self.owned(Child.SERVICE)
        if not (service and self.owned(Child.DEPLOYMENT)):
            return 0
        return len(
            {
                dig(endpoint, "targetRef", "name") or tuple(endpoint["addresses"])
                for part in self.slices
                # The slices of a deleted Service outlive it for a moment.
                if dig(controller_of(part), "uid") in (None, service["metadata"].get("uid"))
                for endpoint in part.get("endpoints") or ()
                if dig(endpoint, "conditions", "ready", default=True)
            }
        )

    def is_run_by_knative(self, revision: Object) -> bool:
        def has_proxy(pod: Object | None) -> bool:
            return any(c.get("name") == "queue-proxy" for c in dig(pod, "containers", default=()))

        deployment = self.found.get(Child.DEPLOYMENT)
        added = has_proxy(dig(deployment, "spec", "template", "spec"))
        return KNATIVE_HASH_LABEL in labels(deployment) or (
            added and not has_proxy(revision.get("spec"))
        )


async def observe(
    ctx: Context, revision: Object, enabled: Collection[Child], recorded: Collection[Child]
) -> Observed:
    """Read the children and the endpoints. Optional children count if enabled or recorded."""
    found: dict[Child, Object | None] = {}

    async def read(child: Child) -> None:
        if child in OPTIONAL_CHILDREN and child not in (*enabled, *recorded):
            return
        name, live = child.name_for(ctx.key.name), child == Child.LOG_CONFIG
        reports = ("status.conditions",) if child in (Child.DEPLOYMENT, Child.HPA) else ()
        if live and child in enabled:  # the gateway keeps no ConfigMap's data
            await ctx.wake_on(child.kind, name)
        try:
            found[child] = await ctx.get(
                child.kind, name, fields=(*_CHILD_FIELDS, *reports), live=live
            )
        except NotServed:
            if child != Child.VPA:
                raise

    _, slices = await asyncio.gather(
        asyncio.gather(*map(read, Child)),
        ctx.list(
            ENDPOINT_SLICE,
            selector={"kubernetes.io/service-name": Child.SERVICE.name_for(ctx.key.name)},
            fields=["endpoints", "metadata.ownerReferences"],
        ),
    )
    return Observed(revision["metadata"]["uid"], found, slices)


async def with_pods(ctx: Context, revision: Object, seen: Observed) -> Observed:
    pods = await ctx.list(POD, selector=pod_selector(revision), fields=_POD_FIELDS)
    return replace(seen, pods=list(filter(_is_alive, pods)))


def _is_alive(pod: Object) -> bool:
    """One that has ended is replaced, and its last state says nothing about the others."""
    return not is_terminating(pod) and dig(pod, "status", "phase") not in ("Succeeded", "Failed")
