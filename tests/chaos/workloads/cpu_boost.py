"""Pods start while boosts change. None is refused, and none keeps its boost or loses its record.

In a second namespace, Deployments scale beside a later webhook, an admission policy and a quota.
"""

import contextlib
import itertools
from typing import NamedTuple

from oarlock.objects import condition
from oarlock.testing import ApiError, eventually
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.builders import (
    READY,
    boost,
    container,
    cpu_of,
    limit_range,
    marks_of,
    owner_of,
    percent,
    quota,
    seconds,
)
from tests.support.cpu_boost.namespace import KIND, BoostNamespace, deployment, resources, starting
from tests.support.faults.admission_neighbours import limit_policy, resizing_webhook, sets

MOST_PODS = 10
BOOSTS = ("a", "b", "c")
SHAPES = {
    "burstable": [container("500m/1")],
    "guaranteed": [container("1/1", "64Mi/64Mi")],
    "nearly-guaranteed": [container("1500m/2", "64Mi/64Mi")],
    "pair": [container("100m/200m"), container("250m/1500m", name="proxy")],
}
"""Under the LimitRange, a careless boost gets each of them refused or into another QoS class."""


class App(NamedTuple):
    cpu: str
    percentage: int
    most_replicas: int
    plain: str
    """What its pods have with no boost."""
    first: str
    """What its first pod starts with, which shows that the boost and the neighbours are at work."""
    annotations: dict | None = None


APPS = {
    "resized": App("100m/1", 50, 2, "900m/1", "900m/1500m", sets(requests={"cpu": "900m"})),
    "capped": App("800m/1500m", 50, 2, "800m/1500m", "800m/1500m"),
    "greedy": App("400m/400m", 300, 3, "400m/400m", "1600m/1600m"),
}
MOST_CORES = 2
"""The policy's cap on a limit. It refuses `capped` when that is boosted."""
QUOTA = {"limits.cpu": "6200m"}
"""Just enough for the most replicas of every app, unboosted."""


class Neighbours:
    """Every replica is created, and ends with the CPU that it would have had with no boost."""

    def __init__(self, sandbox, rng):
        self._ns, self._rng = BoostNamespace(sandbox, sandbox.create_namespace("neighbours")), rng
        self._replicas = dict.fromkeys(APPS, 1)
        with contextlib.ExitStack() as stack:
            stack.enter_context(resizing_webhook(sandbox, self._ns.name))
            stack.enter_context(limit_policy(sandbox, self._ns.name, MOST_CORES))
            self._ns.add_constraint(quota(QUOTA))
            for name, app in APPS.items():
                self._ns.add_boost(_boost(name, app.percentage, READY))
                labels = {"app": name}
                self._ns.create(deployment(name, container(app.cpu), 1, labels, app.annotations))
                assert self._ns.wait_replicas(name, 1) == [app.first], name
            self.close = stack.pop_all().close

    def scale(self):
        name = self._rng.choice(list(APPS))
        self._replicas[name] = self._rng.randint(0, APPS[name].most_replicas)
        self._ns.scale(name, self._replicas[name])
        return f"scale {name} to {self._replicas[name]}"

    def make_ready(self):
        self._make_ready(name := self._rng.choice(list(APPS)))
        return f"make the pods of {name} ready"

    def check(self):
        for pod in self._ns.api.list("Pod", self._ns.name):
            plain = APPS[pod["metadata"]["labels"]["app"]].plain
            assert marks_of(pod) or cpu_of(pod) == plain, pod["metadata"]["name"]

    def settle(self):
        # Before any pod is made Ready, since the end of its boost would let a blocked one in.
        for name, count in self._replicas.items():
            self._ns.wait_replicas(name, count, 120)
        eventually(self._all_are_reverted, 120)

    def end_state(self):
        return {
            name: [[resources(pod), marks_of(pod)] for pod in self._ns.replicas(name)]
            for name in APPS
        }

    def _make_ready(self, name):
        for pod in self._ns.replicas(name):
            try:
                self._ns.make_ready(pod["metadata"]["name"])
            except ApiError as error:
                if error.code != 404:  # it was scaled away meanwhile
                    raise

    def _all_are_reverted(self):
        for name in APPS:
            self._make_ready(name)
        for name, app in APPS.items():
            found = [(cpu_of(pod), marks_of(pod)) for pod in self._ns.replicas(name)]
            assert found == [(app.plain, None)] * self._replicas[name], f"{name}: {found}"


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self._ns, self._rng = BoostNamespace(sandbox, namespace), rng
        self._names = (f"pod-{index}" for index in itertools.count())
        self._pods = {}
        """By name: the pod as it would be with no boost."""
        self._ns.add_constraint(limit_range(max="2"))
        self._plain = {
            shape: self._ns.create(starting(*containers), dry_run=True)
            for shape, containers in SHAPES.items()
        }
        self._boosts = {name: _boost(name, 100, READY) for name in BOOSTS}
        for wanted in self._boosts.values():
            self._ns.add_boost(wanted)
        for _ in range(4):
            self._create_pod()
        assert any(map(marks_of, self._list())), "nothing is boosted even with no fault"
        self._neighbours = Neighbours(sandbox, rng)

    def close(self):
        self._neighbours.close()

    def steps(self):
        weights = {
            self._create_pod: 8,
            self._make_ready: 5,
            self._relabel: 3,
            self._write_boost: 3,
            self._delete_boost: 1,
            self._neighbours.scale: 6,
            self._neighbours.make_ready: 1,
        }
        while True:
            yield self._rng.choices(list(weights), list(weights.values()))[0]()

    def check(self):
        self._neighbours.check()
        for pod in self._list():
            name = pod["metadata"]["name"]
            plain = self._pods[name]
            assert pod["status"]["qosClass"] == plain["status"]["qosClass"], name
            marks = marks_of(pod) or {}
            for now, before in zip(_containers(pod), _containers(plain), strict=True):
                if now["resources"] != before["resources"]:
                    for side, key in (("requests", "initCPURequests"), ("limits", "initCPULimits")):
                        recorded = marks.get(key, {}).get(now["name"])
                        assert recorded == before["resources"][side]["cpu"], f"{name}: {marks}"

    def settle(self):
        # Before anything is touched, since a touch would make up for an event that was lost.
        eventually(self._only_starting_pods_are_boosted, 120)
        for name in BOOSTS:
            if wanted := self._boosts.get(name):
                self._ns.api.apply(wanted, self._ns.name)
                self._ns.wait_active(name)
            else:  # a write that timed out may have landed late
                self._ns.api.delete(KIND, name, self._ns.name, missing_ok=True)
        for name in self._pods:
            self._ns.make_ready(name)
        for name, plain in self._pods.items():
            self._ns.wait_reverted(name, cpu_of(plain))
        eventually(self._only_starting_pods_are_boosted)
        self._neighbours.settle()

    def end_state(self):
        """No totals: a pod that is created while the service is down is never boosted."""
        boosts = self._ns.api.list(KIND, self._ns.name)
        return {
            "pods": {p["metadata"]["name"]: [resources(p), marks_of(p)] for p in self._list()},
            "boosts": {b["metadata"]["name"]: condition(b, "Active")["reason"] for b in boosts},
            "neighbours": self._neighbours.end_state(),
        }

    def _list(self):
        return self._ns.api.list("Pod", self._ns.name)

    def _only_starting_pods_are_boosted(self):
        boosts = {b["metadata"]["name"]: b for b in self._ns.api.list(KIND, self._ns.name)}
        counts = dict.fromkeys(boosts, 0)
        for pod in filter(marks_of, self._list()):
            name, owner = pod["metadata"]["name"], owner_of(pod)
            assert owner in boosts, f"{name} is boosted, and has no owner"
            assert boosts[owner]["spec"]["durationPolicy"] == READY, f"{name} has had its time"
            assert (condition(pod, "Ready") or {}).get("status") != "True", f"{name} is Ready"
            counts[owner] += len(marks_of(pod)["initCPURequests"])
        for name, count in counts.items():
            assert boosts[name]["status"].get("activeContainerBoosts", 0) == count, name

    def _create_pod(self):
        if len(self._pods) == MOST_PODS:
            del self._pods[oldest := next(iter(self._pods))]
            self._ns.api.delete("Pod", oldest, self._ns.name, grace_seconds=0)
        name, shape = next(self._names), self._rng.choice(list(SHAPES))
        labels = {"app": self._rng.choice(BOOSTS)}
        self._ns.create(starting(*SHAPES[shape], name=name, labels=labels))  # raises if refused
        self._pods[name] = self._plain[shape]
        return f"create {name}, {shape}"

    def _make_ready(self):
        self._ns.make_ready(name := self._rng.choice(list(self._pods)))
        return f"make {name} ready"

    def _relabel(self):
        name = self._rng.choice(list(self._pods))
        labels = self._rng.choice([{"app": "other"}, {MARK: None}])
        self._ns.patch_pod({"metadata": {"labels": labels}}, name)
        return f"give {name} the labels {labels}"

    def _write_boost(self):
        name, percentage = self._rng.choice(BOOSTS), self._rng.choice([10, 100, 900])
        wanted = _boost(name, percentage, self._rng.choice([READY, READY, seconds(1)]))
        self._boosts[name] = wanted
        path = f"/apis/{wanted['apiVersion']}/namespaces/{self._ns.name}/startupcpuboosts/{name}"
        # Validation fails closed, so with the service away this is refused. `settle` repeats it.
        with contextlib.suppress(ApiError):
            self._ns.api.request(
                "PATCH",
                path,
                wanted,
                params={"fieldManager": "sandbox", "force": "true", "timeout": "1s"},
                headers={"Content-Type": "application/apply-patch+yaml"},
            )
        return f"write the boost {name}"

    def _delete_boost(self):
        self._boosts.pop(name := self._rng.choice(BOOSTS), None)
        self._ns.api.delete(KIND, name, self._ns.name, missing_ok=True)
        return f"delete the boost {name}"


def _boost(name, percentage, duration):
    selector = {"matchLabels": {"app": name}}
    return boost(percent(percentage), name=name, duration=duration, selector=selector)


def _containers(pod):
    return pod["spec"]["containers"]
