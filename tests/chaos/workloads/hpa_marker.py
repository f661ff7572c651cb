"""HPAs, targets and labels come and go. A label that is still needed is never taken away.

Their neighbours are the replica guard, and a tool that applies manifests with a count again.
"""

import itertools

from oarlock.keys import HPA
from oarlock.testing import eventually
from oarlock_hpa_marker.decide.label import UPSTREAM_MANAGER
from tests.support.hpa_marker.builders import LABEL, hpa, label_of, reference, workload
from tests.support.hpa_marker.targets import Targets

KINDS = ("Deployment", "StatefulSet")
TARGETS = [(name, kind) for name in ("a", "b", "c") for kind in KINDS]
HPAS = [f"hpa-{index}" for index in range(4)]
RELAYED = ("relayed", "Deployment")
"""Handed from one HPA to the next, and never without one."""
BYSTANDER = ("bystander", "Deployment")
SYNCED = ("synced", "Deployment")
"""Autoscaled, while its manifest keeps asking for one replica."""
UNSCALED = ("unscaled", "Deployment")
"""Its manifest has the label, but it has no autoscaler."""


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self._api, self._namespace, self._rng = sandbox.api, namespace, rng
        self._space = Targets(sandbox, namespace)
        self._existing = {RELAYED, BYSTANDER, SYNCED, UNSCALED, *TARGETS[:4]}
        self._by_hand = {UNSCALED}
        self._hpas = {"relay-0": RELAYED, "synced": SYNCED}
        self._relays = itertools.pairwise(f"relay-{index}" for index in itertools.count())
        self._space.create(*(workload(*target) for target in self._existing))
        self._space.create(hpa("relay-0", reference(*RELAYED)), hpa("synced"))
        self._space.wait_label("true", *RELAYED)
        self._space.guard("synced", 2)
        self._sync(None)

    def steps(self):
        weights = {
            self._point_hpa: 5,
            self._delete_hpa: 3,
            self._relay: 1,
            self._renew_target: 3,
            self._edit_label: 3,
            self._sync: 3,
        }
        while True:
            (step,) = self._rng.choices(list(weights), list(weights.values()))
            yield step(self._rng.choice(TARGETS))

    def check(self):
        labels = self._labels()
        assert labels.keys() == self._existing, "a target was created or deleted"
        for target in {RELAYED, SYNCED} | self._by_hand:
            assert labels[target] == "true", f"{target} lost a label that it needs"
        assert labels[BYSTANDER] is None

    def settle(self):
        def converged():
            wanted = self._by_hand | set(self._hpas.values())
            expected = {target: "true" if target in wanted else None for target in self._existing}
            assert (found := self._labels()) == expected, f"{found} is not {expected}"

        eventually(converged, 120)
        self._space.guard("synced", 2)

    def end_state(self):
        labels = {"/".join(target): value for target, value in sorted(self._labels().items())}
        counts = [self._space.get(*target)["spec"]["replicas"] for target in (SYNCED, UNSCALED)]
        return {"labels": labels, "counts": counts}

    def _labels(self):
        return {
            (obj["metadata"]["name"], kind): label_of(obj)
            for kind in KINDS
            for obj in self._api.list(kind, self._namespace)
        }

    def _sync(self, _):
        def apply(manifest):
            return self._api.apply(manifest, self._namespace, manager="gitops")["spec"]["replicas"]

        asked = self._rng.randint(1, 2)
        count = apply(workload(*UNSCALED, labels={LABEL: "true"}, replicas=asked))
        assert count == asked, "the guard held a count that no autoscaler had set"

        count = apply(workload(*SYNCED, replicas=1))
        held = any("stays at 2" in warning for warning in self._api.warnings)
        assert count == (2 if held else 1), f"the count is {count}, with {self._api.warnings}"
        if not held:  # the guard fails open, and the autoscaler then has to scale up again
            self._space.scale(2, *SYNCED)
        return "apply the manifests again"

    def _point_hpa(self, target):
        name = self._rng.choice(HPAS)
        kind = self._rng.choice([target[1], target[1].lower()])
        self._api.apply(hpa(name, reference(target[0], kind)), self._namespace)
        self._hpas[name] = target
        return f"point {name} at {target}"

    def _delete_hpa(self, _):
        name = self._rng.choice(HPAS)
        self._api.delete(HPA, name, self._namespace, missing_ok=True)
        self._hpas.pop(name, None)
        return f"delete {name}"

    def _relay(self, _):
        old, new = next(self._relays)
        self._space.create(hpa(new, reference(*RELAYED)))
        self._space.delete(old)
        self._hpas[new] = self._hpas.pop(old)
        return f"replace {old} by {new}"

    def _renew_target(self, target):
        name, kind = target
        self._api.delete(kind, name, self._namespace, missing_ok=True)
        self._existing.discard(target)
        self._by_hand.discard(target)
        if self._rng.random() < 0.3:
            return f"delete {target}"
        self._space.create(workload(*target))
        self._existing.add(target)
        return f"create {target} anew"

    def _edit_label(self, target):
        if target not in self._existing:
            return self._renew_target(target)
        manager = self._rng.choice([None, None, "user", UPSTREAM_MANAGER])
        if not manager:
            self._space.set_labels({LABEL: None}, *target)
            self._by_hand.discard(target)
            return f"strip the label of {target}"
        # An apply owns the label whether or not the marker set it first.
        labelled = workload(*target, labels={LABEL: "true"})
        self._api.apply(labelled, self._namespace, manager=manager)
        if manager == "user":
            self._by_hand.add(target)
        return f"label {target} as {manager}"
