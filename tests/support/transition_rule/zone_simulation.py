"""A Simulation of a policy whose pods are in zones."""

from oarlock_transition_rule.model.policy.zone_budget import NodeZones
from tests.support.transition_rule.builders import policy
from tests.support.transition_rule.simulation import Simulation
from tests.support.transition_rule.zoning import zone_budget

UNPLACED = "zones: 1 pod is missing or unscheduled, and may not be of zone-a"


class Zones(Simulation):
    """A pod's first letter names its node and zone. The workload `w` has a1, a2, b1 and b2."""

    def __init__(self, *rules):
        super().__init__(*rules or [zone_budget()], build=policy)
        self.zones = {f"node-{letter}": f"zone-{letter}" for letter in "abc"}
        self.nodes = NodeZones(self.zones)
        self.desired["w"] = 4
        self.place("a1", "a2", "b1", "b2").run()

    def place(self, *names, owner="w", **more):
        self.add(*names, staged=False, owner=owner, **more)
        for name in names:
            self.pods[name]["spec"]["nodeName"] = f"node-{name[0]}"
            self.labels(name)["rack"] = f"rack-{name[0]}"
        return self

    def ask(self, name, after=0, **more):
        """Why the pod may not go; empty if it may."""
        self.now += after
        return "" if name in self.run(self.eviction(name, **more)) else self.rejection(name)

    def evict(self, name):
        assert not self.ask(name)
        self.lose(name)

    def lose(self, name):
        del self.pods[name]
        self.run()
