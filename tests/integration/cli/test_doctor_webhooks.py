"""`oarlock doctor` and webhooks that are Ready, but out of the API server's reach."""

import contextlib
import socket

import pytest

from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.sandbox.manifests import Component
from oarlock.testing import eventually
from tests.support.cli.user import User
from tests.support.hpa_marker.builders import LABEL, workload
from tests.support.hpa_marker.targets import Targets

ADMITTING = ("cpu-boost", "hpa-marker", "transition-rule")
REACHED = f"the API server reaches {', '.join(ADMITTING)}"


@pytest.fixture
def guarded(sandbox, namespace):
    """A namespace with both guards, and a workload for hpa-marker's."""
    labels = {"oarlock.dev/retain-replicas": "enabled", "oarlock.dev/transition-guard": "enabled"}
    sandbox.api.patch("Namespace", namespace, "", {"metadata": {"labels": labels}})
    Targets(sandbox, namespace).autoscaled(replicas=1)
    return namespace


@contextlib.contextmanager
def diverted(sandbox, address, wanted=lambda name: True):
    """Has the API server call this address in place of the webhooks whose names are wanted."""
    try:
        for name in ADMITTING:
            for each in Component(name).webhooks(address, "").values():
                hooks = [
                    {"name": hook["name"], "timeoutSeconds": 1}
                    | {"clientConfig": {"url": hook["clientConfig"]["url"]}}
                    for hook in each["webhooks"]
                    if wanted(hook["name"])
                ]
                if hooks:
                    patch, called = {"webhooks": hooks}, each["metadata"]["name"]
                    sandbox.api.patch(each["kind"], called, "", patch, type="strategic")
        yield
    finally:
        for name in ADMITTING:
            own = sandbox.process(name).settings["admission-address"]
            sandbox.cluster.remove_webhooks(name)
            sandbox.cluster.register_webhooks(Component(name), own)


def findings(user):
    return [each for each in user.json("doctor")["findings"] if each["check"] == "webhooks"]


def wait_reached(user):
    eventually(lambda: [REACHED in each["message"] for each in findings(user)] == [True])


def test_doctor_has_each_service_called_and_changes_nothing(sandbox, user, guarded):
    wait_reached(user)
    assert sandbox.api.get("Deployment", "web", guarded)["metadata"]["generation"] == 1
    for kind in ("StartupCPUBoost", "PodTransitionRule"):
        assert not [o for o in sandbox.api.list(kind) if "doctor" in o["metadata"]["name"]]


@pytest.mark.slow
def test_doctor_finds_each_service_behind_a_firewall(sandbox, user, guarded):
    def all_are_named():
        found = findings(user)
        assert [each["level"] for each in found] == ["error"] * 3
        for name, each in zip(ADMITTING, found, strict=True):
            assert f".{name}.oarlock.dev" in each["message"]
            assert "webhooks.port" in each["remedy"]

    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        diverted(sandbox, f"127.0.0.1:{silent.getsockname()[1]}"),
    ):
        eventually(all_are_named)
    wait_reached(user)


@pytest.mark.slow
def test_doctor_finds_that_evictions_alone_fail(sandbox, user, guarded):
    with diverted(sandbox, sandbox.ports.reserve(), lambda name: name.startswith("eviction.")):
        seen = eventually(lambda: user.sees("doctor", code=1))
    assert "gets no answer from eviction.transition-rule.oarlock.dev" in seen
    assert "connection refused" in seen
    wait_reached(user)


@pytest.mark.slow
def test_a_workload_that_may_be_unguarded_is_not_tried(sandbox, user, guarded):
    sandbox.api.create(workload("by-hand", labels={LABEL: "true"}, replicas=1), guarded)
    paused = {"metadata": {"annotations": {"oarlock.dev/paused": "for now"}}}
    sandbox.api.patch("Deployment", "web", guarded, paused)
    (found,) = findings(user)
    assert found["level"] == "ok"
    assert found["message"].endswith("reaches cpu-boost, transition-rule")


@pytest.mark.slow
def test_a_user_who_may_only_read_is_told_what_was_not_checked(sandbox, guarded):
    resources = [
        "namespaces",
        "deployments",
        *(f"{k.name.lower()}s" for k in WEBHOOK_KINDS.values()),
    ]
    token = sandbox.token(
        "reader",
        guarded,
        rules=[{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}],
    )
    reader = User(
        KUBECONFIG=sandbox.kubeconfig_for(token), OARLOCK_GATEWAY=sandbox.address("gateway")
    )
    found = findings(reader)
    assert [each["level"] for each in found] == ["warning"] * 3
    assert all("could not be checked" in e["message"] and "forbidden" in e["remedy"] for e in found)
