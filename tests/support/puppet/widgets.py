"""Driving the puppet controller."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import yaml

from oarlock.testing import eventually
from oarlock.v1 import gateway_pb2 as pb

WIDGET = "Widget.test.oarlock.dev"
PUPPET = {
    "services": [],
    "controllers": {"puppet": "tests.support.puppet.controller:Puppet"},
    "manifests": {"puppet": Path(__file__).parent},
}


class Widgets:
    """The Widgets and ConfigMaps of one fresh namespace."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.api = sandbox.api
        self.namespace = sandbox.create_namespace()

    def key(self, name):
        return f"{self.namespace}/{WIDGET}/{name}"

    def put(self, name, annotations=None, **spec):
        metadata = {"name": name, "annotations": annotations or {}}
        widget = {"apiVersion": "test.oarlock.dev/v1", "kind": "Widget", "metadata": metadata}
        return self.api.apply({**widget, "spec": spec}, self.namespace)

    def put_source(self, name, value="", labels=None, **data):
        metadata = {"name": name, "labels": labels or {}}
        source = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        return self.api.apply({**source, "data": {"value": value, **data}}, self.namespace)

    def value(self, name):
        return self.api.get("Widget", name, self.namespace).get("status", {}).get("value")

    def values(self):
        widgets = self.api.list("Widget", self.namespace)
        return {w["metadata"]["name"]: w.get("status", {}).get("value") for w in widgets}

    def reaches(self, name, value, timeout=60):
        def converged():
            assert self.value(name) == value

        eventually(converged, timeout)

    def converge(self, name="w", value="v", **spec):
        self.put(name, value=value, **spec)
        self.reaches(name, value)

    def inspect(self, name):
        return self.sandbox.inspect("puppet", self.key(name))

    def trigger(self, name, dry_run=False):
        return self.sandbox.trigger("puppet", self.key(name), dry_run)

    def at_rest(self, name):
        """The key's state once it has run and has nothing left to do."""

        def resting():
            state = self.inspect(name)
            return state if state.runs and state.state == pb.KEY_STATE_IDLE else None

        return eventually(resting)


def controller_status(sandbox, name="puppet", gateway=None):
    return {status.name: status for status in sandbox.overview(gateway).controllers}[name]


def watch(sandbox, kind, gateway=None):
    return {status.kind: status for status in sandbox.overview(gateway).watches}[kind]


def read(sandbox, *queries):
    """Each query's answer, its parts joined."""
    answers = [pb.Answer() for _ in queries]
    for response in sandbox.gateway().Read(pb.ReadRequest(queries=queries), timeout=60):
        for part in response.answers:
            answers[part.index].MergeFrom(part)
    return answers


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value


def crd(kind):
    """Like the Widget's, for another kind."""
    text = (PUPPET["manifests"]["puppet"] / "crd.yaml").read_text()
    return yaml.safe_load(text.replace("Widget", kind).replace("widget", kind.lower()))


def come_and_go(widgets, names):
    """Create and delete Widgets, each with a dependency and a timer, until no state is left."""
    sandbox = widgets.sandbox

    def state():
        metrics = sandbox.metrics("gateway")
        return (
            metrics.value("oarlock_keys"),
            metrics.value("oarlock_watch_objects", kind=WIDGET),
            metrics.value("oarlock_watch_dependencies", kind="ConfigMap"),
            controller_status(sandbox).scheduled,
        )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: widgets.put(name, source=name, idle=True, again=3600), names))
    eventually(lambda: state() == (len(names),) * 4, 300)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: widgets.api.delete("Widget", name, widgets.namespace), names))
    eventually(lambda: state() == (0, 0, 0, 0), 300)
