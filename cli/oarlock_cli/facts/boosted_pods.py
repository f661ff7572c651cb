"""The pods that are boosted at this moment."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from oarlock.keys import POD, Key, Object
from oarlock.kube import decode_item
from oarlock.objects import annotations, labels
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client.session import Session

_MARK = "autoscaling.x-k8s.io/startup-cpu-boost"
"""As a label it names a pod's boost, and as an annotation it has the boost's state."""
_CLUSTER_PREFIX = "cluster_"


@dataclass(frozen=True)
class BoostedPods:
    by_label: dict[str, list[Key]]
    is_whole: bool
    """Otherwise there are more than one request returns, so any count may be too low."""

    def count(self, boosts: Iterable[pb.BoostReport]) -> int:
        return sum(len(self.of(boost)) for boost in boosts)

    def of(self, boost: pb.BoostReport) -> list[Key]:
        if not boost.namespace:
            return self.by_label.get(_CLUSTER_PREFIX + boost.name, [])
        namesakes = self.by_label.get(boost.name, [])
        return [pod for pod in namesakes if pod.namespace == boost.namespace]


async def gather(session: Session, namespace: str) -> BoostedPods:
    """One request, for the metadata of the marked pods alone. An empty namespace means all."""
    kube = await session.kube()
    resource = await kube.discovery.resolve(POD)
    pages = kube.pages(resource, namespace, {"labelSelector": _MARK}, metadata_only=True)
    async with contextlib.aclosing(pages):
        page = await anext(pages)
    by_label = defaultdict(list)
    for pod in (decode_item(item, resource).object for item in page.items or ()):
        if is_boosted(pod):
            by_label[labels(pod)[_MARK]].append(Key.of(pod))
    return BoostedPods(dict(by_label), is_whole=not page.metadata.token)


def is_boosted(pod: Object) -> bool:
    """A pod that will be boosted again after a restart keeps its marks in between."""
    if not (_MARK in labels(pod) and _MARK in annotations(pod)):
        return False
    try:
        return bool(json.loads(annotations(pod)[_MARK]).get("state") != "Reverted")
    except (ValueError, AttributeError, RecursionError):  # so it cannot be reverted either
        return True
