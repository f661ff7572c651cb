"""Which of the sandbox's zones lack pods, through every state that the pods pass."""

import collections

from oarlock.objects import labels
from oarlock_transition_rule.model.pods import uid_of
from tests.support.transition_rule.history import History


class ZoneHistory(History):
    """A zone is down from when a pod of it stops serving until that workload is whole again."""

    def __init__(self, space, wanted):
        """`wanted` has the replicas of each workload, by its label `app`."""
        self.turns = []
        """The zones in the order in which they went down."""
        self.overlap = ""
        """The first state in which two were down at once."""
        self.fewest = dict(wanted)
        """The fewest pods that each workload has had serving."""
        self.departed = set()
        """The UIDs of the pods that stopped serving and left their workload short."""
        self._wanted, self._homes, self._served = wanted, {}, set()
        self._losses = collections.defaultdict(list)
        super().__init__(space)

    def _apply(self, resource, type_, obj):
        super()._apply(resource, type_, obj)
        if resource == "pods":
            zone = obj["spec"].get("nodeName", "").replace("node", "zone")
            self._homes[uid_of(obj)] = labels(obj).get("app"), zone

    def _measure(self):
        super()._measure()
        serving = collections.Counter(self._homes[uid][0] for uid in self._serving)
        for uid in self._served - self._serving:
            app, zone = self._homes[uid]
            if serving[app] < self._wanted[app]:
                self._losses[app].append(zone)
                self.departed.add(uid)
        self._served = set(self._serving)
        down = set()
        for app, wanted in self._wanted.items():
            self.fewest[app] = min(self.fewest[app], serving[app])
            lacking = wanted - serving[app]
            self._losses[app] = self._losses[app][-lacking:] if lacking > 0 else []
            down.update(self._losses[app])
        self.turns += sorted(down - set(self.turns[-1:]))
        if len(down) > 1 and not self.overlap:
            self.overlap = "\n".join([f"{sorted(down)} are down at once:", *self._changes])
