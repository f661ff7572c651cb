"""A ClusterStartupCPUBoost in a sandbox, which selects only the namespaces that a test gives it."""

import secrets

from oarlock.objects import condition
from oarlock.testing import eventually
from tests.support.cpu_boost.builders import cluster_boost
from tests.support.cpu_boost.namespace import BoostNamespace

CLUSTER_KIND = "ClusterStartupCPUBoost"
LABEL = "example.test/boost"


def key_of(name):
    return f"/{CLUSTER_KIND}.oarlock.dev/{name}"


class ClusterBoost:
    def __init__(self, sandbox, *policies, **more):
        self.sandbox, self.api = sandbox, sandbox.api
        self.name = f"wide-{secrets.token_hex(3)}"
        self.key, self.label = key_of(self.name), f"cluster_{self.name}"
        self._obj = cluster_boost(*policies, name=self.name, namespaces={LABEL: self.name}, **more)
        self.create()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.api.find(CLUSTER_KIND, self.name):
            self.delete()

    def create(self):
        self.api.create(self._obj)
        eventually(lambda: (condition(self.get(), "Active") or {})["status"] == "True")

    def patch(self, patch):
        self.api.patch(CLUSTER_KIND, self.name, "", patch)

    def get(self):
        return self.api.get(CLUSTER_KIND, self.name)

    def delete(self):
        self.api.delete(CLUSTER_KIND, self.name)

    def namespace(self, name=""):
        """A new one, which has the label from its creation."""
        name = name or f"boost-{secrets.token_hex(3)}"
        metadata = {"name": name, "labels": {LABEL: self.name}}
        self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        eventually(lambda: self.api.get("ServiceAccount", "default", name))
        return BoostNamespace(self.sandbox, name)

    def select(self, ns, selected=True):
        labels = {LABEL: self.name if selected else None}
        self.api.patch("Namespace", ns.name, "", {"metadata": {"labels": labels}})

    def wait_counts(self, active, total):
        def counted():
            status = self.get()["status"]
            found = status.get("activeContainerBoosts", 0), status.get("totalContainerBoosts", 0)
            assert found == (active, total)

        eventually(counted)
