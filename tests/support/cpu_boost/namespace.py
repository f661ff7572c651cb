"""One namespace of a sandbox, as the cpu-boost tests see it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from oarlock.objects import annotations, condition
from oarlock.testing import eventually
from oarlock_cpu_boost.model.figures.record import UNCOUNTED
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.builders import cpu_of, marks_of, owner_of, pod

NAME = "cpu-boost"
KIND = "StartupCPUBoost"
ORIGINAL, BOOSTED = "500m/1", "750m/1500m"
GATED = {"schedulingGates": [{"name": "example.test/wait"}]}
UPSTREAM_MARKS = (
    '{"timestamp":"2026-01-31T10:00:00.123456789+01:00",'
    '"initCPURequests":{"app":"500m"},"initCPULimits":{"app":"1"}}'
)


def on_node(**orders):
    """Annotations for the simulated node: `ready_after="never"`."""
    return {f"sandbox.oarlock.dev/{key.replace('_', '-')}": value for key, value in orders.items()}


def starting(*containers, **more):
    """A pod that runs, but is not Ready until `BoostNamespace.make_ready`."""
    return pod(*containers, annotations=on_node(ready_after="never"), **more)


def deployment(name, one, replicas, labels=None, annotations=None):
    """Its pods are not Ready until `BoostNamespace.make_ready`."""
    template = starting(one, labels=(labels or {"app": "web"}) | {"deployment": name})
    metadata = template["metadata"]
    del metadata["name"]
    metadata["annotations"] |= annotations or {}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"deployment": name}},
            "template": {"metadata": metadata, "spec": template["spec"]},
        },
    }


def marked(text, *containers, owner="web", **more):
    """A pod that arrives with marks. Its labels select it for no boost."""
    return pod(*containers, labels={MARK: owner}, annotations={MARK: text}, **more)


def resources(the_pod):
    spec = the_pod["spec"]
    return [each["resources"] for each in spec["containers"] + spec.get("initContainers", [])]


def in_parallel(work, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


class BoostNamespace:
    def __init__(self, sandbox, name):
        self.sandbox, self.api, self.name = sandbox, sandbox.api, name

    def create(self, obj, **options):
        return self.api.create(obj, self.name, **options)

    def pod(self, name="web"):
        return self.api.get("Pod", name, self.name)

    def boost(self, name="web"):
        return self.api.get(KIND, name, self.name)

    def key(self, name="web", kind="Pod"):
        return f"{self.name}/{kind}/{name}" if kind == "Pod" else f"{self.name}/{name}"

    def patch_pod(self, patch, name="web", **options):
        return self.api.patch("Pod", name, self.name, patch, **options)

    def resize(self, values, name="web"):
        patch = {"spec": {"containers": [{"name": "app", "resources": values}]}}
        return self.patch_pod(patch, name, type="strategic", subresource="resize")

    def scale(self, name, replicas):
        self.api.patch("Deployment", name, self.name, {"spec": {"replicas": replicas}})

    def replicas(self, name):
        return self.api.list("Pod", self.name, labels=f"deployment={name}")

    def wait_replicas(self, name, count, timeout=60):
        """The CPU of a Deployment's pods, sorted, once there are this many."""
        eventually(lambda: len(self.replicas(name)) == count, timeout)
        return sorted(map(cpu_of, self.replicas(name)))

    def edit_boost(self, patch, name="web"):
        self.api.patch(KIND, name, self.name, patch)
        self.wait_active(name)

    def add_boost(self, obj):
        self.create(obj)
        self.wait_active(obj["metadata"]["name"])

    def wait_active(self, name="web"):
        def active():
            obj = self.boost(name)
            found = condition(obj, "Active") or {}
            assert found["status"] == "True"
            assert found["observedGeneration"] == obj["metadata"]["generation"]

        eventually(active)

    def add_constraint(self, obj):
        """A LimitRange or a ResourceQuota, once both the API server and admission heed it."""
        kind, name = obj["kind"], obj["metadata"]["name"]
        self.create(obj)
        if kind == "ResourceQuota":
            eventually(lambda: self.api.get(kind, name, self.name)["status"]["used"])
        key = self.key(kind=KIND)
        eventually(lambda: f"{kind} {name}" in self.sandbox.status(NAME, key).key_status)

    def tell_node(self, name="web", **orders):
        self.patch_pod({"metadata": {"annotations": on_node(**orders)}}, name)

    def make_ready(self, name="web"):
        self.tell_node(name, ready_after="0s")

    def wait_for_condition(self, type_, name="web"):
        eventually(lambda: (condition(self.pod(name), type_) or {})["status"] == "True")
        return condition(self.pod(name), type_)

    def wait_running(self, name="web"):
        eventually(lambda: self.pod(name)["status"]["containerStatuses"][0]["state"]["running"])

    def is_boosted(self, name="web", cpu=BOOSTED):
        found = self.pod(name)
        return cpu_of(found) == cpu and marks_of(found).get("state") != "Reverted"

    def wait_reverted(self, name="web", cpu=ORIGINAL):
        def reverted():
            found = self.pod(name)
            assert (cpu_of(found), owner_of(found), marks_of(found)) == (cpu, None, None)

        eventually(reverted)

    def wait_counts(self, active, total, name="web"):
        def counted():
            status = self.boost(name)["status"]
            found = status.get("activeContainerBoosts"), status.get("totalContainerBoosts")
            assert found == (active or None, total or None)

        eventually(counted)

    def wait_counted(self, timeout=60):
        """The pods, once the figures have all of each, so that no further patch of them is due."""

        def pods():
            found = self.api.list("Pod", self.name)
            return not any(UNCOUNTED in annotations(each) for each in found) and found

        return eventually(pods, timeout)

    def events(self, reason, name="web"):
        fields = f"reason={reason},involvedObject.name={name}"
        return self.api.list("Event", self.name, fields=fields)

    def wait_event(self, reason, name="web"):
        return eventually(lambda: self.events(reason, name))[0]

    def writes(self, since=0, **fields):
        account = "oarlock-cpu-boost"
        return self.sandbox.audit.writes(since, account=account, namespace=self.name, **fields)


@contextmanager
def temporary_namespaces(sandbox, count):
    made = in_parallel(
        lambda _: BoostNamespace(sandbox, sandbox.create_namespace("boost")), range(count)
    )
    try:
        yield made
    finally:
        for ns in made:
            sandbox.api.delete("Namespace", ns.name)
