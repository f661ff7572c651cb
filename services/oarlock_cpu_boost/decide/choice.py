"""Which boost applies to a pod, and whether a cluster boost still has a claim on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.objects import annotations, labels
from oarlock.selectors import Selector
from oarlock_cpu_boost.model.boost import Boost

OPT_OUT = "oarlock.dev/cluster-boost"
"""A label or an annotation, of a pod or a Namespace. Any value but "true" opts out."""

OPT_OUT_PATHS = (("metadata", "labels", OPT_OUT), ("metadata", "annotations", OPT_OUT))
NAMESPACE_FIELDS = ("metadata.labels", ("metadata", "annotations", OPT_OUT))
"""All that this module reads of a Namespace."""

EXEMPT_NAMESPACES = ("kube-system", "kube-node-lease")
"""With Oarlock's own, those that the webhook's configuration leaves out."""

_POD_OPTS_OUT = f"the pod opts out with {OPT_OUT}"
_NAMESPACE_OPTS_OUT = f"its namespace opts out with {OPT_OUT}"
_NAMESPACE_LEFT = "its boost no longer selects its namespace"


class NotBoosted(StrEnum):
    """Why no boost applies."""

    NO_MATCH = "NoMatch"
    PAUSED = "Paused"
    POD_OPTED_OUT = "PodOptedOut"
    NAMESPACE_OPTED_OUT = "NamespaceOptedOut"
    NAMESPACE_UNKNOWN = "NamespaceUnknown"


@dataclass(frozen=True)
class Choice:
    selected: Boost | None = None
    """The boost that selects the pod and wins over the others, whether or not it applies."""
    reason: NotBoosted | None = None
    message: str = ""
    """The reason, in words."""

    @property
    def boost(self) -> Boost | None:
        """The boost that applies."""
        return None if self.reason else self.selected


_NO_MATCH = Choice(None, NotBoosted.NO_MATCH, "no boost selects the pod")


def choose(pod: Object, namespace: Object | None, boosts: Iterable[Boost]) -> Choice:
    """A namespaced boost wins over a cluster boost, then the oldest, then the lowest name.

    One that is unusable is passed over. One that is paused still wins, and so boosts nothing.

    pod: only its labels and annotations are read.
    namespace: the pod's Namespace, or None if it could not be read.
    boosts: those of that namespace, and the cluster's.
    """
    matching = (
        boost
        for boost in _selecting(pod, sorted(boosts, key=attrgetter("precedence")))
        if namespace is None or boost.selects_namespace(namespace)
    )
    if not (winner := next(matching, None)):
        return _NO_MATCH
    if winner.is_cluster_wide:
        if namespace is None:
            return Choice(None, NotBoosted.NAMESPACE_UNKNOWN, "its namespace could not be read")
        if opts_out(pod):
            return Choice(winner, NotBoosted.POD_OPTED_OUT, _POD_OPTS_OUT)
        if opts_out(namespace):
            return Choice(winner, NotBoosted.NAMESPACE_OPTED_OUT, _NAMESPACE_OPTS_OUT)
    if winner.paused:
        return Choice(winner, NotBoosted.PAUSED, f"{winner.title} is paused")
    return Choice(winner)


def depends_on_namespace(pod: Object, boosts: Iterable[Boost]) -> bool:
    """Whether its Namespace can change the choice. `boosts` has the namespaced ones first."""
    first = next(_selecting(pod, boosts), None)
    return bool(first and first.is_cluster_wide)


def any_covers(boosts: Iterable[Boost], namespace: Object | None) -> bool:
    """Whether pods in the namespace may be boosted by one of these."""
    return any(namespace is None or boost.selects_namespace(namespace) for boost in boosts)


def why_claim_ended(pod: Object, namespace: Object | None, cluster_boost: Object) -> str:
    """Why a pod that this boost owns is to be reverted before its time; empty if it is not."""
    if opts_out(pod):
        return _POD_OPTS_OUT
    if namespace is None:
        return ""
    if opts_out(namespace):
        return _NAMESPACE_OPTS_OUT
    try:
        selector = Selector.from_spec(cluster_boost.get("namespaceSelector"))
    except InvalidInput:  # as with any fault in a boost, its pods go by its duration
        return ""
    return "" if selector.matches(labels(namespace)) else _NAMESPACE_LEFT


def why_kept_out(boost: Boost, namespace: Object | None) -> str:
    """Why a cluster boost applies to no pod in this namespace; empty if it may."""
    if not (boost.is_cluster_wide and namespace):
        return ""
    if not boost.selects_namespace(namespace):
        return "its namespaceSelector does not select the namespace"
    return f"the namespace opts out with {OPT_OUT}" if opts_out(namespace) else ""


def opts_out(obj: Object) -> bool:
    values = (labels(obj).get(OPT_OUT), annotations(obj).get(OPT_OUT))
    return any(value is not None and value.strip().lower() != "true" for value in values)


def _selecting(pod: Object, boosts: Iterable[Boost]) -> Iterator[Boost]:
    """The usable ones whose `selector` matches."""
    pod_labels = labels(pod)
    for boost in boosts:
        if not boost.unusable and boost.selector and boost.selector.matches(pod_labels):
            yield boost
