"""A Service is released, fails to release, is rolled back and is tagged, as old Revisions go.

Throughout, its address and each tag's must select a ready pod.
"""

import contextlib
import threading

from oarlock.objects import is_terminating, is_true, labels
from oarlock.testing import ApiError, eventually
from tests.support.revision.builders import (
    DEADLINE,
    HPA_CLASS,
    ROUTING_STATE,
    conditions_of,
    on_node,
    scale,
)
from tests.support.revision.configurations import template
from tests.support.revision.routes import KSVC, RouteSpace, latest, to, traffic_of
from tests.support.revision.space import NAME

S = "serving.knative.dev/"
_NO_GC = {S + "no-gc": "true"}
_UNDER_AN_HPA = scale(class_=HPA_CLASS, min_scale=2, max_scale=3)
KEPT = {
    "web-small": template("small", name="web-small", annotations=_NO_GC),
    "web-scaled": template("scaled", name="web-scaled", annotations=_NO_GC | _UNDER_AN_HPA),
}
"""The Revisions to roll back to."""
_UNPULLABLE = {DEADLINE: "2s"} | on_node(image_pull="fail", back_off="1s")
_PATIENCE = 180


class Workload:
    def __init__(self, sandbox, namespace, rng):
        self._space, self._rng = RouteSpace(sandbox, namespace, KSVC), rng
        self._version = 0
        self._spec = {}
        self._pod_templates = {}
        for name, kept in KEPT.items():
            self._apply(template=kept, traffic=[latest()])
            self._space.wait_route(traffic=[f"{name}=100"])
        self._faults, self._samples, self._closed = [], 0, threading.Event()
        self._sampler = threading.Thread(target=self._keep_checking_addresses, daemon=True)
        self._sampler.start()

    def close(self):
        self._closed.set()
        self._sampler.join()

    def steps(self):
        weights = {
            self._release: 3,
            self._fail_to_release: 2,
            self._write_a_bad_template: 1,
            self._roll_back: 3,
            self._roll_back_by_name: 1,
            self._tag: 2,
            self._apply_again: 4,
        }
        while True:
            (step,) = self._rng.choices(list(weights), list(weights.values()))
            yield step(self._rng.choice(list(KEPT)))

    def check(self):
        assert not self._faults, self._faults[0]
        assert self._sampler.is_alive()
        generations = [labels(r)[S + "configurationGeneration"] for r in self._list("Revision")]
        assert len(set(generations)) == len(generations), "a generation has two Revisions"
        for deployment in self._list("Deployment"):
            pods = deployment["spec"]["template"]
            first = self._pod_templates.setdefault(deployment["metadata"]["uid"], pods)
            assert pods == first, "waking or parking changed the pod template"

    def settle(self):
        """Which Revisions were made on the way depends on timing, so it ends with a release."""
        space = self._space
        self._apply(
            template=template("last", name="web-last"),
            traffic=[latest(), to("web-scaled", 0, "old")],
        )

        def converged():
            service, revisions = space.get(KSVC), self._list("Revision")
            assert (conditions_of(service)["Ready"], traffic_of(service)) == (
                "True",
                ["web-last=100", "old:web-scaled=0"],
            ), service["status"]
            states = {r["metadata"]["name"]: labels(r)[ROUTING_STATE] for r in revisions}
            kept = [states.pop(name) for name in ("web-last", "web-scaled", "web-small")]
            assert kept == ["active", "active", "reserve"]
            assert list(states.values()) in ([], ["reserve"]), "too many were left uncollected"
            assert self._running() == ["web-last", "web-scaled", "web-scaled"]

        eventually(converged, _PATIENCE)
        eventually(lambda: self._samples)
        for kind in ("Service", "Configuration", "Route"):
            key = space.key(f"{kind}.serving.knative.dev/web")
            eventually(lambda key=key: not space.sandbox.trigger(NAME, key).actions)

    def end_state(self):
        service, own = self._space.get(KSVC), f"{S}route=web"
        hosts = [s["metadata"]["name"] for s in self._list("Service", labels=own)]
        return {
            "conditions": conditions_of(service),
            "traffic": traffic_of(service),
            "latest ready": service["status"]["latestReadyRevisionName"],
            "selected": {host: self._space.selected(host) for host in hosts},
            "pods": self._running(),
        }

    def _keep_checking_addresses(self):
        """On a thread, since most moves happen as a fault ends, when nothing else is looking."""
        while not self._closed.wait(0.1):
            with contextlib.suppress(ApiError):  # the API server is restarted too
                self._faults += self._addresses_without_a_pod()
                self._samples += 1

    def _addresses_without_a_pod(self):
        """Both lists are of the same moment."""
        api, path = self._space.api, f"/api/v1/namespaces/{self._space.name}"
        pods = api.request("GET", f"{path}/pods")
        version = pods["metadata"]["resourceVersion"]
        exact = f"resourceVersion={version}&resourceVersionMatch=Exact"
        ready = [p for p in pods["items"] if is_true(p, "Ready") and not is_terminating(p)]
        return [
            f"{service['metadata']['name']} selects no ready pod at {version}"
            for service in api.request("GET", f"{path}/services?{exact}")["items"]
            if S + "route" in labels(service)
            and not any(service["spec"]["selector"].items() <= labels(p).items() for p in ready)
        ]

    def _list(self, kind, **options):
        return self._space.api.list(kind, self._space.name, **options)

    def _running(self):
        return sorted(labels(pod)[S + "revision"] for pod in self._space.pods(S + "revision"))

    def _apply(self, **change):
        self._spec |= change
        service = {"apiVersion": f"{S}v1", "kind": "Service", "metadata": {"name": "web"}}
        self._space.api.apply(service | {"spec": self._spec}, self._space.name, manager="gitops")

    def _next_template(self, **fields):
        self._version += 1
        return template(self._version, **fields)

    def _release(self, _kept):
        self._apply(template=self._next_template(), traffic=[latest()])
        return f"release version {self._version}"

    def _fail_to_release(self, _kept):
        self._apply(template=self._next_template(annotations=_UNPULLABLE))
        return f"release version {self._version}, which cannot be pulled"

    def _write_a_bad_template(self, _kept):
        self._apply(template=self._next_template(hostNetwork=True))
        return f"release version {self._version}, which is refused"

    def _roll_back(self, kept):
        self._apply(traffic=[to(kept)])
        return f"roll back to {kept}"

    def _roll_back_by_name(self, kept):
        self._apply(template=KEPT[kept], traffic=[latest()])
        return f"name {kept} in the template"

    def _tag(self, kept):
        self._apply(traffic=[self._spec["traffic"][0], to(kept, 0, "old"), latest(0, "new")])
        return f"tag {kept} and the latest"

    def _apply_again(self, _kept):
        self._apply()
        return "apply the Service again"
