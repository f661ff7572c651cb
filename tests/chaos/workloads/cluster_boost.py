"""Pods start under cluster boosts. Each is reverted, and is in the figures exactly once.

One cluster boost stays as it is, and has a control group. Another is edited and deleted, beside a
namespaced boost of the same name. The namespace leaves and joins both.
"""

import contextlib
from collections import Counter

from oarlock.objects import annotations, condition
from oarlock.testing import ApiError, eventually
from oarlock.v1.boosts_pb2 import ListBoostsRequest
from oarlock.v1.boosts_pb2_grpc import BoostServiceStub
from oarlock_cpu_boost.model.figures.record import UNCOUNTED, Outcome, read_record
from tests.support.cpu_boost.builders import (
    boost,
    cluster_boost,
    container,
    cpu_of,
    marks_of,
    owner_of,
    percent,
)
from tests.support.cpu_boost.cluster import CLUSTER_KIND, LABEL
from tests.support.cpu_boost.namespace import NAME, BoostNamespace, starting

MOST_PODS = 60
"""The figures keep more start-up times than this, so none may be missing."""
PLAIN = "100m/200m"
APPS = ("steady", "changing", "local")


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self._ns, self._rng = BoostNamespace(sandbox, namespace), rng
        self._steady, self._changing = f"{namespace}-steady", namespace
        self._admitted = {}
        """By name: each pod as admission left it."""
        self._made_ready = set()
        self._is_selected = True
        self._select()
        self._ns.add_boost(boost(name=self._changing, selector=_app("local")))
        self._ns.api.create(self._cluster_boost(self._steady, "steady", 100, control_percent="30"))
        self._ns.api.create(self._cluster_boost(self._changing, "changing", 100))
        eventually(lambda: all(read_record(self._create("probe", a, dry_run=True)) for a in APPS))
        for app in APPS:
            self._add_pod(app)

    def close(self):
        for name in (self._steady, self._changing):
            self._ns.api.delete(CLUSTER_KIND, name, missing_ok=True)

    def steps(self):
        weights = {
            self._create_pod: 8,
            self._make_ready: 5,
            self._leave_or_join: 2,
            self._write_boost: 2,
            self._delete_boost: 1,
        }
        while True:
            yield self._rng.choices(list(weights), list(weights.values()))[0]()

    def check(self):
        for name, pod in self._pods().items():
            assert marks_of(pod) or cpu_of(pod) == PLAIN, f"{name} is boosted, and has no marks"
            admitted = self._admitted[name]
            if owner_of(admitted) == self._changing and name not in self._made_ready:
                assert cpu_of(pod) == cpu_of(admitted), f"{name} lost its namespaced boost"

    def settle(self):
        # Before anything is touched, since a touch would make up for an event that was lost.
        eventually(self._only_claimed_pods_are_boosted, 120)
        for name in self._admitted:
            self._ns.make_ready(name)
            self._made_ready.add(name)
        for name in self._admitted:
            self._ns.wait_reverted(name, PLAIN)
        eventually(self._all_are_counted, 120)
        eventually(self._each_is_counted_once, 120)

    def end_state(self):
        """No figures: a pod that is created while the service is down is never boosted."""
        return {name: [cpu_of(pod), marks_of(pod)] for name, pod in self._pods().items()}

    def _pods(self):
        return {pod["metadata"]["name"]: pod for pod in self._ns.api.list("Pod", self._ns.name)}

    def _only_claimed_pods_are_boosted(self):
        for name, pod in self._pods().items():
            if not marks_of(pod):
                continue
            assert (condition(pod, "Ready") or {}).get("status") != "True", f"{name} is Ready"
            if (owner := owner_of(pod)).startswith("cluster_"):
                assert self._is_selected, f"{name} is boosted, and its namespace has left"
                found = self._ns.api.find(CLUSTER_KIND, owner.removeprefix("cluster_"))
                assert found, f"{name} is boosted, and has no owner"

    def _all_are_counted(self):
        assert [name for name, pod in self._pods().items() if UNCOUNTED in annotations(pod)] == []

    def _each_is_counted_once(self):
        """In the boosts that have stayed, since the figures go with a deleted one."""
        service = self._ns.sandbox.stub(NAME, BoostServiceStub)
        listed = service.ListBoosts(ListBoostsRequest(namespace=self._ns.name), timeout=30)
        reports = {(each.namespace, each.name): each for each in listed.boosts}
        records = list(filter(None, map(read_record, self._admitted.values())))
        for report, label in (
            (reports["", self._steady], f"cluster_{self._steady}"),
            (reports[self._ns.name, self._changing], self._changing),
        ):
            outcomes = Counter(record.outcome for record in records if record.boost == label)
            boosted, control = outcomes[Outcome.BOOSTED], outcomes[Outcome.CONTROL]
            (found,) = report.workloads
            counts = (found.boosted, found.boosted_ready.samples, found.lasted.samples)
            assert counts == (boosted,) * 3, f"{label} boosted {boosted} pods: {found}"
            counts = (found.control, found.control_ready.samples)
            assert counts == (control,) * 2, f"{label} has {control} control pods: {found}"

    def _create(self, name, app, **options):
        pod = starting(container(PLAIN), name=name, labels={"app": app})
        return self._ns.create(pod, **options)  # raises if refused

    def _add_pod(self, app):
        name = f"pod-{len(self._admitted)}"
        self._admitted[name] = self._create(name, app)
        return f"create {name}, {app}"

    def _create_pod(self):
        if len(self._admitted) == MOST_PODS:
            return self._make_ready()
        return self._add_pod(self._rng.choice(APPS))

    def _make_ready(self):
        self._made_ready.add(name := self._rng.choice(list(self._admitted)))
        self._ns.make_ready(name)
        return f"make {name} ready"

    def _leave_or_join(self):
        self._is_selected = self._rng.random() < 0.7
        self._select()
        return f"have the namespace {'join' if self._is_selected else 'leave'}"

    def _select(self):
        labels = {LABEL: self._ns.name if self._is_selected else None}
        self._ns.api.patch("Namespace", self._ns.name, "", {"metadata": {"labels": labels}})

    def _write_boost(self):
        wanted = self._cluster_boost(self._changing, "changing", self._rng.choice([10, 100, 900]))
        # Validation fails closed, so with the service away this is refused.
        with contextlib.suppress(ApiError):
            self._ns.api.request(
                "PATCH",
                f"/apis/{wanted['apiVersion']}/clusterstartupcpuboosts/{self._changing}",
                wanted,
                params={"fieldManager": "sandbox", "force": "true", "timeout": "1s"},
                headers={"Content-Type": "application/apply-patch+yaml"},
            )
        return "write the cluster boost"

    def _delete_boost(self):
        self._ns.api.delete(CLUSTER_KIND, self._changing, missing_ok=True)
        return "delete the cluster boost"

    def _cluster_boost(self, name, app, percentage, **options):
        here = {LABEL: self._ns.name}
        policy = percent(percentage)
        return cluster_boost(policy, name=name, namespaces=here, selector=_app(app), **options)


def _app(name):
    return {"matchLabels": {"app": name}}
