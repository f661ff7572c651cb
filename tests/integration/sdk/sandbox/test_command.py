import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from oarlock.sandbox.directory import Directory
from oarlock.testing import eventually
from tests.integration.sdk.sandbox.helpers import STAMP, config_map, state, survivors

OARLOCK = str(Path(sys.executable).with_name("oarlock"))
BARE = ("--services=none", "--no-examples")


def oarlock(*arguments):
    return subprocess.run(
        [OARLOCK, *map(str, arguments)], capture_output=True, text=True, timeout=200
    )


def shell(script):
    result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    return result.stdout


def pasted(output):
    return shell(output.partition("Try")[2].split("\n\n")[1])


def assert_one_line(result, code, cause):
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Installing ")]
    assert (result.returncode, len(lines)) == (code, 1), result.stderr
    assert lines[0].startswith("error: ")
    assert cause in lines[0]


@pytest.fixture
def directory(tmp_path):
    path = tmp_path / "a sandbox"
    yield path
    Directory(path).shut_down()


@contextlib.contextmanager
def in_foreground(*arguments):
    command = [OARLOCK, "up", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as up:
        try:
            assert any("stops everything" in line for line in up.stdout)
            yield up
        finally:
            up.kill()


def test_detach_then_down_then_up_again_with_the_same_data_then_ctrl_c(directory):
    up = oarlock("up", "--detach", "--dir", directory, *BARE)
    assert up.returncode == 0, up.stderr
    assert '"leading": true' in pasted(up.stdout)
    shell(f". '{directory}/env'; kubectl create configmap kept")
    assert_one_line(oarlock("up", "--dir", directory), 2, "already running")
    assert survivors(directory)
    assert oarlock("down", "--dir", directory).returncode == 0
    eventually(lambda: not survivors(directory))
    assert "No sandbox runs" in oarlock("down", "--dir", directory).stdout

    with in_foreground("--dir", directory, *BARE) as again:
        shell(f". '{directory}/env'; kubectl get configmap kept")
        pids = [entry["pid"] for entry in state(directory)["processes"].values()]
        os.killpg(again.pid, signal.SIGINT)
        assert again.wait(60) == 0
    assert not [pid for pid in pids if Path(f"/proc/{pid}").exists()]
    assert not survivors(directory)


@pytest.mark.slow
def test_the_printed_commands_work_with_the_examples(directory):
    up = oarlock("up", "--detach", "--dir", directory)
    assert up.returncode == 0, up.stderr
    assert "demo/Service.serving.knative.dev/hello" in pasted(up.stdout)


def test_another_cluster_is_only_observed_and_a_killed_owner_leaves_nothing(
    sandbox, namespace, directory
):
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    token = sandbox.token(namespace, namespace, rules=[rule])
    directory.mkdir()
    kubeconfig = sandbox.kubeconfig_for(token).rename(directory / "reader")
    sandbox.api.create(config_map("a"), namespace)
    arguments = (
        "--kubeconfig",
        kubeconfig,
        f"--controller=stamp={STAMP}",
        f"--set=namespaces={namespace}",
    )
    with in_foreground("--dir", directory, *BARE, *arguments) as up:
        assert "kube-apiserver" not in state(directory)["processes"]
        request = f'{{"controller": "stamp", "key": "{namespace}/a"}}'
        call = (
            f"grpcurl -plaintext -d '{request}' $OARLOCK_GATEWAY oarlock.v1.GatewayService/Trigger"
        )
        assert "stamp it" in shell(f". '{directory}/env'; {call}")
        os.kill(state(directory)["processes"]["stamp"]["pid"], signal.SIGSTOP)
        assert len(survivors(directory)) == 3
        up.kill()
    eventually(lambda: not survivors(directory))
    assert sandbox.audit.requests(account=namespace)
    assert not sandbox.audit.writes(account=namespace)


@pytest.mark.parametrize("detach", [(), ("--detach",)], ids=["foreground", "detached"])
def test_a_bad_setting_is_relayed_and_everything_stops(sandbox, directory, detach):
    arguments = ("--kubeconfig", sandbox.kubeconfig, "--set=gateway.log-level=loud", *detach)
    result = oarlock("up", "--dir", directory, *BARE, *arguments)
    assert_one_line(result, 2, "gateway: bad setting log-level")
    assert not any(entry["pid"] for entry in state(directory)["processes"].values())


@pytest.mark.slow
def test_an_unreachable_api_server_is_named(sandbox, directory):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        kubeconfig = sandbox.kubeconfig_for("token", address)
        assert_one_line(
            oarlock("up", "--dir", directory, *BARE, "--kubeconfig", kubeconfig), 1, address
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set=oops"], "expected NAME.SETTING=VALUE"),
        (["--set=nobody.x=1"], "no process 'nobody'"),
        (["--services=nobody"], "unknown controller 'nobody'"),
        (["--crds=/no/such/place"], "there is no directory /no/such/place"),
        (["--kubeconfig=/no/such/file"], "there is no kubeconfig"),
        (["--reload"], "--reload needs --controller"),
        (["--write"], "--write needs --kubeconfig"),
    ],
)
def test_bad_input_is_one_line(directory, arguments, cause):
    assert_one_line(oarlock("up", "--dir", directory, *arguments), 2, cause)


@pytest.mark.slow
def test_serve_passes_every_flag_on():
    assert "--lease-duration" in oarlock("serve", "gateway", "--help").stdout
    assert_one_line(oarlock("serve", "nobody"), 2, "unknown controller 'nobody'")


def test_help_loads_neither_grpc_nor_kubernetes():
    command = [sys.executable, "-X", "importtime", OARLOCK, "--help"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported
    assert not imported & {"grpc", "kubernetes"}
