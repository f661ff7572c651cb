"""A suggested command reaches the cluster and the install of the command that suggested it."""

import shlex
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from oarlock.errors import OarlockError
from oarlock.host.settings_loader import load_settings
from oarlock.keys import Key
from oarlock.settings import ServiceSettings
from oarlock.v1 import gateway_pb2, observer_pb2
from oarlock_cli.client import hints
from oarlock_cli.client.object_names import no_such_object
from oarlock_cli.control.cleanup import _Cleanup
from oarlock_cli.doctor import report
from oarlock_cli.doctor.checks import processes, webhooks
from oarlock_cli.doctor.installation import Installation
from oarlock_cli.explain import status, timeline, trace
from oarlock_cli.options import ClientOptions
from tests.support.cli.builders import START, span

STAGING = ClientOptions(kubeconfig=Path("/my config"), context="staging", system_namespace="ops")
CLUSTER_FLAGS = "--kubeconfig '/my config' --context staging"
FLAGS = f"{CLUSTER_FLAGS} --system-namespace ops"
POD = Key.parse("shop/Pod/web")


def install(namespaces=(), **controller):
    overview = gateway_pb2.OverviewResponse(namespaces=namespaces)
    overview.controllers.add(name="cpu-boost", **controller)
    return Installation(None, STAGING, {}, overview)


def command_shown_for(finding):
    return report._draw([("check", finding)]).text().plain.splitlines()[-3].strip()


@pytest.mark.parametrize(
    ("options", "command"),
    [
        pytest.param(ClientOptions(), "oarlock status", id="defaults"),
        pytest.param(STAGING, f"oarlock status {FLAGS}", id="another cluster"),
        pytest.param(ClientOptions(gateway="a:1"), "oarlock status --gateway a:1", id="gateway"),
    ],
)
def test_the_flags_that_chose_the_install_are_repeated(options, command):
    assert hints.oarlock(options, "status") == command


def test_the_usual_namespace_is_repeated_if_it_overrode_the_variable(monkeypatch):
    monkeypatch.setenv("OARLOCK_SYSTEM_NAMESPACE", "ops")
    assert hints.oarlock(ClientOptions(), "status").endswith("--system-namespace oarlock-system")


async def test_doctor_gives_the_whole_resume_on_one_line():
    ready = [gateway_pb2.Replica(ready=True)]
    (finding,) = await processes.check_controllers(install(replicas=ready, paused_reason="paused"))
    assert command_shown_for(finding) == f"oarlock resume cpu-boost {FLAGS}"
    assert finding.as_json()["remedy"] == f"oarlock resume cpu-boost {FLAGS}"


def test_doctors_cleanup_is_confined_as_the_install_is():
    hook = {"name": "hook", "failurePolicy": "Fail", "clientConfig": {"caBundle": "ca"}}
    (finding,) = webhooks._faults(install(["a", "b"]), "cpu-boost", {"webhooks": [hook]})
    command = command_shown_for(finding)
    assert finding.as_json()["remedy"].endswith(f"if you have removed it, run `{command}`")
    assert command.startswith("oarlock cleanup cpu-boost ")
    settings = load_settings(ServiceSettings, shlex.split(command)[3:], {})
    assert (settings.kubeconfig, settings.context) == (STAGING.kubeconfig, "staging")
    assert (settings.system_namespace, settings.namespaces) == ("ops", ("a", "b"))


async def test_cleanup_says_in_which_cluster_to_scale_down():
    running = {"metadata": {}, "spec": {"replicas": 1}}
    service = SimpleNamespace(
        name="revision",
        settings=ServiceSettings(kubeconfig=STAGING.kubeconfig, context="staging"),
        kube=SimpleNamespace(get=AsyncMock(return_value=running)),
    )
    with pytest.raises(OarlockError, match=f"--replicas=0 {CLUSTER_FLAGS}`"):
        await _Cleanup(service, dry_run=False).require_stopped()


def test_commands_that_only_look_stay_in_the_cluster_too():
    page = status.draw(gateway_pb2.OverviewResponse(), STAGING).page
    assert page.text().plain.endswith(f"oarlock doctor {FLAGS}")
    page = timeline.draw(POD, observer_pb2.TimelineResponse(other_uids=["u"]), START, STAGING)
    assert page.text().plain.endswith(f"oarlock timeline web -n shop --uid u {FLAGS}")
    told = str(no_such_object(POD, STAGING))
    assert f"`kubectl get pod -n shop {CLUSTER_FLAGS}`" in told
    assert f"`oarlock timeline web -n shop {FLAGS}`" in told
    told = str(no_such_object(Key.parse("shop/Deployment.apps/web"), STAGING))
    assert f"`oarlock timeline deployment.apps/web -n shop {FLAGS}`" in told


def test_the_cause_of_a_trace_is_looked_up_in_the_same_sandbox():
    page = trace.draw([span("dispatch", links=[{"trace_id": "b" * 32}])], Path("other"))
    assert page.text().plain.endswith(f"oarlock trace {'b' * 32} --dir other")
