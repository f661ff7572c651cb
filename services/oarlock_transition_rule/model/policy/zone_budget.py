"""A budget that serves one zone at a time, and which zone a pod is in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import labels
from oarlock.selectors import is_label_key
from oarlock.times import parse_duration
from oarlock_transition_rule.model.limits import MAX_UNAVAILABLE, resolve_limits

NO_ZONE = ""


@dataclass(frozen=True)
class NodeZones:
    by_name: Mapping[str, str | None] = field(default_factory=dict)
    """The value of the rule's label on each node that was read. None if the node is gone."""
    error: str = ""
    """Why they could not be read."""

    def has_lost_its_node(self, pod: Object) -> bool:
        return self.by_name.get(node_of(pod), NO_ZONE) is None


@dataclass(frozen=True)
class ZoneBudget:
    label: str
    on_node: bool
    """The label is that of the pod's node, not of the pod."""
    cool_down_seconds: float

    @property
    def source(self) -> str:
        """Changes when an edit of the rule may have moved pods to other zones."""
        return f"{'node' if self.on_node else 'pod'}:{self.label}"

    def zone_of(self, pod: Object, nodes: NodeZones) -> str:
        zone = nodes.by_name.get(node_of(pod)) if self.on_node else labels(pod).get(self.label)
        return zone or NO_ZONE


def node_of(pod: Object) -> str:
    """Empty until it is scheduled."""
    return str(dig(pod, "spec", "nodeName", default=""))


def parse_zone_budget(spec: Object) -> ZoneBudget:
    """Raises InvalidInput."""
    given = [name for name in ("nodeLabel", "podLabel") if spec.get(name) is not None]
    if len(given) != 1:
        raise InvalidInput("needs exactly one of nodeLabel and podLabel")
    label = spec[given[0]]
    if not is_label_key(label):
        raise InvalidInput(f"{given[0]} {label[:60]!r} is not a label's key")
    for name in (MAX_UNAVAILABLE, "coolDown"):
        if spec.get(name) is None:
            raise InvalidInput(f"{name} is missing")
    resolve_limits(spec, 0)
    try:
        cool_down = parse_duration(spec["coolDown"])
    except InvalidInput as error:
        raise InvalidInput(f"coolDown: {error}") from None
    return ZoneBudget(label, given == ["nodeLabel"], cool_down.total_seconds())
