"""Observers with gateways of their own, and the objects that they are shown."""

import json
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path

from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.observer_pb2_grpc import ObserverServiceStub

NODE = "sandbox.oarlock.dev/"


class Observer:
    """A client of the observer process with this name, asking about one namespace."""

    def __init__(self, sandbox, name, namespace):
        self.sandbox, self.name, self.namespace = sandbox, name, namespace

    @property
    def stub(self):
        return self.sandbox.stub(self.name, ObserverServiceStub)

    def query(self, **where):
        request, records = pb.QueryRequest(namespace=self.namespace, page_size=1000, **where), []
        while True:
            page = self.stub.Query(request, timeout=90)
            records += page.records
            if not page.next_page_token:
                return records
            request.page_token = page.next_page_token

    def ids(self, **where):
        return sorted(record.id for record in self.query(**where))

    def pod_reasons(self, name):
        return [record.reason for record in self.query(name=name, source="pod")]

    def timeline(self, name):
        request = pb.TimelineRequest(namespace=self.namespace, name=name)
        return self.stub.Timeline(request, timeout=90)

    def wait_for(self, name, reason):
        return eventually(lambda: self.query(name=name, reason=reason))[-1]

    def details(self):
        return dict(self.sandbox.status(self.name).details)

    def wait_synced(self, *kinds):
        def synced():
            details = self.details()
            assert details["feed.Pod.state"] == details["feed.Event.state"] == "synced"
            for kind in kinds:
                assert details[f"feed.{kind}.state"] == "synced"

        eventually(synced)


class Pair(Observer, ExitStack):
    """A gateway and an observer that nothing else uses, so that a test may do anything to them."""

    def __init__(self, sandbox, namespace, directory):
        Observer.__init__(self, sandbox, f"history-{secrets.token_hex(3)}", namespace)
        ExitStack.__init__(self)
        self.gateway = f"{self.name}-gateway"
        self.directory = directory / self.name
        self.directory.mkdir()
        self.database = self.directory / "history.db"
        self.file = self.directory / "records.jsonl"

    def start(
        self, receivers=None, *, route=None, target="observer", gateway=None, env=None, **settings
    ):
        """Unless `route` says otherwise, every receiver gets everything. One is always `file`."""
        receivers = {"file": {"file": {"path": str(self.file)}}, **(receivers or {})}
        routes = write_routes(self.directory / "routes.yaml", receivers, route)
        own = {"leader-election": False, "discover-controllers": False, **(gateway or {})}
        self._run(self.gateway, "gateway", ["oarlock_gateway"], own, env)
        own = {"gateway": self.sandbox.address(self.gateway), "database": self.database}
        own |= {"routes-file": routes, "cluster-name": "sandbox"}
        own |= {name.replace("_", "-"): value for name, value in settings.items()}
        self._run(self.name, "observer", ["oarlock", target], own, env)
        return self

    def command(self, component):
        return [sys.executable, "-m"]

    def file_ids(self):
        return sorted(line["id"] for line in read_lines(self.file))

    def wait_delivered(self):
        """Until the file holds each record of the history exactly once."""

        def delivered():
            assert self.file_ids() == self.ids()

        eventually(delivered)

    def _run(self, name, component, module, settings, env=None):
        sandbox = self.sandbox
        common = {
            "address": sandbox.ports.reserve(),
            "probe-address": sandbox.ports.reserve(),
            "kubeconfig": sandbox.cluster.kubeconfig(component),
            "namespaces": self.namespace or None,
        }
        env = {"PYTHONPATH": str(Path(__file__).parents[3]), "OARLOCK_GATEWAY": None} | (env or {})
        self.callback(sandbox.remove, name)
        sandbox.run(name, [*self.command(component), *module], common | settings, env)


def write_routes(path, receivers, route=None):
    route = route or {"match": [{"receiver": name} for name in receivers]}
    blocks = [{"name": name, **block} for name, block in receivers.items()]
    path.write_text(json.dumps({"route": route, "receivers": blocks}))
    return path


def read_lines(path):
    """Those that are whole so far."""
    data = path.read_bytes() if path.exists() else b""
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


def pod(name, labels=None, **orders):
    """`orders` are for the simulated node."""
    resources = {"requests": {"cpu": "100m"}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels or {}, "annotations": on_node(**orders)},
        "spec": {"containers": [{"name": "app", "image": "app:1", "resources": resources}]},
    }


def on_node(**orders):
    return {NODE + key.replace("_", "-"): value for key, value in orders.items()}


def event(name, namespace, about="thing", kind="Widget", **fields):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": namespace},
        "involvedObject": {"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": about},
        "reason": "Noted",
        "type": "Normal",
        "message": name,
        **fields,
    }


def run_and_delete_pod(api, namespace, name):
    """Its records are POD_LIFECYCLE."""
    api.create(pod(name), namespace)
    eventually(lambda: api.get("Pod", name, namespace)["status"]["containerStatuses"][0]["ready"])
    api.delete("Pod", name, namespace)
    eventually(lambda: not api.find("Pod", name, namespace))


POD_LIFECYCLE = [
    *("created", "scheduled", "container_started", "ready", "terminating"),
    *("container_terminated", "not_ready", "succeeded", "deleted"),
]
