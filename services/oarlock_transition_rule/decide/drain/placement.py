"""Finds a node for a replacement, by what rules one out whatever room it has."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, is_true, labels
from oarlock_transition_rule.model.pods import is_leaving, name_of
from oarlock_transition_rule.model.policy.zone_budget import node_of
from oarlock_transition_rule.model.rules import parse_selector

NODE_FIELDS = ("metadata.labels", "spec.unschedulable", "spec.taints", "status.conditions")
POD_FIELDS = ("spec.nodeSelector", "spec.affinity", "spec.tolerations")

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Nodes:
    def __init__(self, nodes: Sequence[Object], drained: Set[str], new_nodes: bool = False) -> None:
        """With `new_nodes`, a like node takes the place of each that is drained."""
        self.labels = {name_of(node): labels(node) for node in nodes}
        self.unreachable = {
            name_of(node) for node in nodes if dig(condition(node, "Ready"), "status") == "Unknown"
        }
        self._new_nodes = new_nodes
        self._schedulable = [
            node
            for node in nodes
            if name_of(node) not in drained
            and is_true(node, "Ready")
            and not dig(node, "spec", "unschedulable")
        ]

    @property
    def any_left(self) -> bool:
        return self._new_nodes or bool(self._schedulable)

    def place(self, pod: Object, neighbours: Collection[Object]) -> str:
        """The node for a pod like this one, or empty. `neighbours` are its namespace's pods."""
        if self._new_nodes:
            return node_of(pod)
        taken = set(self._shunned_domains(pod, neighbours))
        for node in self._schedulable:
            if taken.isdisjoint(labels(node).items()) and _accepts(node, pod):
                return name_of(node)
        return ""

    def _shunned_domains(
        self, pod: Object, neighbours: Collection[Object]
    ) -> Iterator[tuple[str, str]]:
        """The nodes' labels that its anti-affinity rules out. A term that says more is ignored."""
        for term in dig(pod, "spec", "affinity", "podAntiAffinity", _REQUIRED, default=()):
            selector, _ = parse_selector(term.get("labelSelector"), "labelSelector")
            if selector is None or term.keys() - {"labelSelector", "topologyKey"}:
                continue
            key = term["topologyKey"]
            for other in neighbours:
                value = self.labels.get(node_of(other), {}).get(key)
                if value is not None and selector.matches(labels(other)) and not is_leaving(other):
                    yield key, value


def _accepts(node: Object, pod: Object) -> bool:
    spec = pod.get("spec", {})
    terms = dig(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    return (
        spec.get("nodeSelector", {}).items() <= labels(node).items()
        and (not terms or any(_meets(node, term) for term in terms))
        and all(
            taint["effect"] == "PreferNoSchedule" or _tolerates(spec.get("tolerations", ()), taint)
            for taint in dig(node, "spec", "taints", default=())
        )
    )


def _meets(node: Object, term: Object) -> bool:
    """A part that is no label selector, as with `Gt`, is taken to be met."""
    parts = {"matchExpressions": labels(node), "matchFields": {"metadata.name": name_of(node)}}
    for part, values in parts.items():
        selector, _ = parse_selector({"matchExpressions": term.get(part)}, part)
        if selector is not None and not selector.matches(values):
            return False
    return True


def _tolerates(tolerations: Iterable[Object], taint: Object) -> bool:
    return any(
        each.get("effect", "") in ("", taint["effect"])
        and each.get("key", "") in ("", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in tolerations
    )
