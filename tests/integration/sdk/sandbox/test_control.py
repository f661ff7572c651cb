import json
import os
import signal
import socket
import time

import pytest

from oarlock.errors import InvalidInput
from oarlock.settings import split_address
from oarlock.testing import ApiError, eventually
from tests.integration.sdk.sandbox.helpers import STAMP, STAMP_MANIFESTS, config_map, state

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(
        services=[], controllers={"stamp": STAMP}, manifests={"stamp": STAMP_MANIFESTS}
    )


def stamped(sandbox, namespace, name):
    sandbox.api.create(config_map(name), namespace)
    eventually(lambda: sandbox.api.get("ConfigMap", name, namespace)["data"]["stamp"] != "wanted")
    return sandbox.api.get("ConfigMap", name, namespace)["data"]["stamp"]


def test_a_reconcile_shows_in_the_audit_log_spans_logs_and_metrics(sandbox, namespace):
    began = time.time()
    assert stamped(sandbox, namespace, "a") == f"{sandbox.dir}/seal"
    (write,) = eventually(lambda: sandbox.audit.writes(began, namespace=namespace, code=200))
    assert (write.account, write.verb, write.name) == ("oarlock-stamp", "patch", "a")
    watches = sandbox.audit.open_watches
    eventually(lambda: watches(account="oarlock-gateway", resource="configmaps", namespace=""))

    trace = sandbox.trigger("stamp", f"{namespace}/a").trace_id
    processes = {"oarlock-gateway", "oarlock-stamp"}
    eventually(lambda: {span.service for span in sandbox.spans(trace)} == processes)
    assert sandbox.logs("stamp", key=f"{namespace}/ConfigMap/a", reason="stamp it")
    assert sandbox.metrics("gateway").value(
        "controller_runtime_reconcile_total", controller="stamp"
    )
    assert "oarlock.v1.ControllerService" in sandbox.grpcurl("stamp", "list").stdout


def test_webhooks_are_registered_and_warnings_exposed(sandbox, namespace):
    sandbox.api.create(config_map("a", greet="true"), namespace)
    assert sandbox.api.warnings == ['hello, "a"']


def test_a_token_has_only_the_rights_granted(sandbox, namespace):
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    reader = sandbox.api.with_token(
        sandbox.token("reader", namespace, rules=[rule], only_in=namespace)
    )
    eventually(
        lambda: (
            sandbox.kubectl(
                "auth",
                "can-i",
                "list",
                "pods",
                "-n",
                namespace,
                f"--token={reader.token}",
                check=False,
            ).returncode
            == 0
        )
    )
    assert reader.list("Pod", namespace) == []
    with pytest.raises(ApiError, match="403"):
        reader.list("Pod")


@pytest.mark.parametrize("name", ["stamp", "kube-apiserver"])
def test_a_dead_process_comes_back_on_its_address(sandbox, namespace, name):
    before = state(sandbox.dir)["processes"][name]
    os.kill(before["pid"], signal.SIGKILL)
    eventually(lambda: state(sandbox.dir)["processes"][name]["pid"] not in (None, before["pid"]))
    sandbox.wait_ready(name)
    assert state(sandbox.dir)["processes"][name]["address"] == before["address"]
    assert stamped(sandbox, namespace, "a").endswith("seal")


def test_a_stopped_process_stays_down_and_a_taken_port_is_named(sandbox):
    with sandbox.stopped("stamp"), socket.create_server(split_address(sandbox.address("stamp"))):
        assert state(sandbox.dir)["processes"]["stamp"]["pid"] is None
        with pytest.raises(
            InvalidInput, match=f"stamp: cannot listen on {sandbox.address('stamp')}"
        ):
            sandbox.start("stamp")
    assert sandbox.status("stamp").ready


def test_changed_settings_are_restored(sandbox):
    with sandbox.changed("stamp", {"stamp": "other"}):
        assert sandbox.status("stamp").settings["stamp"] == "other"
    assert sandbox.status("stamp").settings["stamp"].endswith("seal")


def test_a_replica_can_be_added(sandbox):
    name = sandbox.add("stamp")
    (controller,) = sandbox.overview().controllers
    ready = {replica.address for replica in controller.replicas if replica.ready}
    assert ready == {sandbox.address("stamp"), sandbox.address(name)}
    sandbox.remove(name)
    assert name not in state(sandbox.dir)["processes"]


def test_a_bare_control_plane_takes_crds_a_controller_and_gateways(sandbox_factory, tmp_path):
    schema = {"openAPIV3Schema": {"type": "object"}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "oars.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Oar", "plural": "oars"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    (tmp_path / "oar.json").write_text(json.dumps(crd))
    sandbox = sandbox_factory(services=[], gateways=0, crds=tmp_path)
    assert sandbox.api.list("Oar") == []

    sandbox.add("stamp", STAMP, settings={"stamp": "late"})
    first, second = sandbox.add("gateway"), sandbox.add("gateway")
    assert sandbox.leader() == first
    sandbox.stop(first)
    assert stamped(sandbox, "default", "a") == "late"
    assert sandbox.leader() == second
