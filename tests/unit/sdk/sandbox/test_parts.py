import json
import socket

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from oarlock.errors import InvalidInput
from oarlock.sandbox import tools
from oarlock.sandbox.directory import Directory
from oarlock.sandbox.manifests import Component, crds_under
from oarlock.sandbox.ports import Ports, port_of
from oarlock.sandbox.receiver import Store
from oarlock.testing import SandboxError, consistently, eventually

CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "oars.example.com"},
    "spec": {"names": {"kind": "Oar"}},
}


def test_a_reserved_or_busy_port_goes_to_nobody_else():
    first, second = Ports(), Ports()
    address = first.reserve()
    assert second.reserve(port_of(address)) != address
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert port_of(second.reserve(port)) != port
    first.release()
    assert second.reserve(port_of(address)) == address
    second.release()


def test_only_whole_crds_are_taken_from_a_directory(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "list.json").write_text(json.dumps({"kind": "List", "items": [CRD]}))
    (tmp_path / "patch.yaml").write_text(json.dumps({**CRD, "spec": {"conversion": {}}}))
    (tmp_path / "template.yaml").write_text("{{- if .Values.x }}\nkind: [")
    (tmp_path / "other.yml").write_text("kind: ConfigMap\n")
    assert crds_under(tmp_path) == {"oars.example.com": CRD}


def test_a_directory_without_crds_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="found no CustomResourceDefinition"):
        crds_under(tmp_path)


def test_a_components_settings_may_name_the_sandbox_directory(tmp_path):
    (tmp_path / "sandbox.yaml").write_text('database: "{dir}/db"\nverbose: true\n')
    assert Component("x", tmp_path).settings(tmp_path) == {
        "database": f"{tmp_path}/db",
        "verbose": True,
    }


def test_somebody_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "kubeconfig").write_text("mine")
    with pytest.raises(InvalidInput, match="would overwrite its kubeconfig"):
        Directory(tmp_path).claim()


def test_a_stale_pid_is_never_signalled(tmp_path):
    (tmp_path / "sandbox.lock").write_text("999999999\n")
    assert not Directory(tmp_path).shut_down()


def test_tools_come_from_the_assets_then_the_cache_then_the_path(tmp_path, monkeypatch):
    ensure = tools.ensure.__wrapped__
    for place in ("assets", "path"):
        (tmp_path / place).mkdir()
        (tmp_path / place / "etcd").touch(mode=0o755)
    (tmp_path / "unwritable").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "unwritable"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "assets"))
    assert ensure("etcd") == tmp_path / "assets" / "etcd"
    monkeypatch.delenv("KUBEBUILDER_ASSETS")
    assert ensure("etcd") == tmp_path / "path" / "etcd"
    with pytest.raises(SandboxError, match="install kubectl yourself"):
        ensure("kubectl")


def test_the_receiver_keeps_only_the_newest_spans():
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in range(5):
        spans.add(name=str(number)).attributes.add(key="even").value.bool_value = number % 2 == 0
    store = Store(size=3)
    store.Export(request, None)
    assert [span["name"] for span in store.find({})] == ["2", "3", "4"]
    assert [span["name"] for span in store.find({"attribute": ["even=true"]})] == ["2", "4"]


def only_asserts():
    assert len("oar") == 3 or len("lock") == 4


def finds_nothing():
    return {}.get("x")


def falls_off_the_end():
    for item in []:
        return item
    return None


def fails():
    assert len("oar") == 4


def test_eventually_retries_and_returns_the_result():
    answers = iter([{}, {"n": 0}, {"n": 7}])
    assert eventually(lambda: next(answers)["n"]) == 7
    assert eventually(only_asserts, timeout=0) is None


@pytest.mark.parametrize("check", [lambda: None, list, finds_nothing, falls_off_the_end, fails])
def test_eventually_takes_no_empty_answer_for_success(check):
    with pytest.raises(AssertionError, match="still failing"):
        eventually(check, timeout=0)


def test_a_bug_in_a_check_is_not_retried():
    with pytest.raises(ZeroDivisionError):
        eventually(lambda: 1 / 0)


def test_consistently_fails_on_a_later_change():
    answers = iter([True, False])
    with pytest.raises(AssertionError):
        consistently(lambda: next(answers), seconds=60)
