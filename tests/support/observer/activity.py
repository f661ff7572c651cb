"""A random workload for an observer to watch."""

import itertools
from collections import Counter

from tests.support.observer.observers import event, on_node, pod

_MOST_PODS = 6


class Activity:
    """Pods that come, crash, turn unready and go, and Events that recur."""

    def __init__(self, api, namespace, rng):
        self.pods = []
        self.counts = Counter()
        self._api, self._namespace, self._rng = api, namespace, rng

    def steps(self):
        api, namespace, rng = self._api, self._namespace, self._rng
        names = (f"web-{number % (2 * _MOST_PODS)}-{number // 40}" for number in itertools.count())
        while True:
            action = rng.choice(["create", "create", "delete", "order", "order", "event"])
            if action == "event":
                name = rng.choice("abc")
                self.counts[name] += rng.randint(1, 3)
                api.apply(event(name, namespace, count=self.counts[name]))
            elif not self.pods or (action == "create" and len(self.pods) < _MOST_PODS):
                action, name = "create", next(name for name in names if name not in self.pods)
                self.pods.append(name)
                api.create(pod(name, back_off="100ms"), namespace)
            elif action == "order":
                name = rng.choice(self.pods)
                orders = [{"crash": "1"}, {"crash": "OOMKilled"}]
                orders += [{"ready_after": "never"}, {"ready_after": "0s"}]
                annotations = on_node(**rng.choice(orders))
                api.patch("Pod", name, namespace, {"metadata": {"annotations": annotations}})
            else:
                action, name = "delete", self.pods.pop(rng.randrange(len(self.pods)))
                api.delete("Pod", name, namespace, grace_seconds=0)  # so the name is free at once
            yield f"{action} {name}"
