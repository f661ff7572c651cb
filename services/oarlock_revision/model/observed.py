"""What exists of a Revision in the cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from oarlock.children.ownership import is_controlled_by
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import controller_of, is_terminating, labels
from oarlock_revision.model.names import KNATIVE_HASH_LABEL, Child


@dataclass(frozen=True)
class Observed:
    uid: str
    """The Revision's."""
    found: Mapping[Child, Object | None] = field(default_factory=dict)
    """What bears each child's name, whoever owns it. No entry if not served, or not read."""
    endpoint_slices: Sequence[Object] = ()
    pods: Sequence[Object] = ()
    """Read only while they may explain why the Revision is not Ready."""

    def is_foreign(self, child: Child) -> bool:
        """Whether an object that is not the Revision's has the child's name."""
        obj = self.found.get(child)
        return obj is not None and not is_controlled_by(obj, self.uid)

    def owned(self, child: Child) -> Object | None:
        """The child, if it is the Revision's and not being deleted."""
        obj = self.found.get(child)
        return obj if obj and not self.is_foreign(child) and not is_terminating(obj) else None

    def with_child(self, child: Child, obj: Object | None) -> "Observed":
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
        pods = {
            dig(endpoint, "targetRef", "name") or tuple(endpoint["addresses"])
            for endpoint_slice in self.endpoint_slices
            # The slices of a deleted Service outlive it for a moment.
            if dig(controller_of(endpoint_slice), "uid") in (None, service["metadata"].get("uid"))
            for endpoint in endpoint_slice.get("endpoints") or ()
            if dig(endpoint, "conditions", "ready", default=True)
        }
        return len(pods)

    def is_run_by_knative(self, revision: Object) -> bool:
        """Whether the Deployment has Knative's label, or a queue-proxy that the Revision lacks."""
        deployment = self.found.get(Child.DEPLOYMENT)
        if KNATIVE_HASH_LABEL in labels(deployment):
            return True
        pod = dig(deployment, "spec", "template", "spec")
        return _has_queue_proxy(pod) and not _has_queue_proxy(revision.get("spec"))


def _has_queue_proxy(spec: Object | None) -> bool:
    containers = dig(spec, "containers", default=())
    return any(container.get("name") == "queue-proxy" for container in containers)
