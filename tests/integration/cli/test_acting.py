import json
import os
import pty
import re
import signal
import subprocess

import pytest

from oarlock.limits import RUNS_PER_KEY
from oarlock.pause import ANNOTATION, CONFIG_MAP_NAME
from oarlock.testing import eventually
from tests.support.cli.user import OARLOCK, User, wait_for_run
from tests.support.revision.builders import IMAGE, revision


def test_pause_then_preview_then_resume_then_follow_the_trace(sandbox, namespace, user):
    key, here = f"{namespace}/web", ("-n", namespace)
    sandbox.api.create(revision(), namespace)
    wait_for_run(sandbox, "revision", key, "web is Ready")

    def image():
        deployment = sandbox.api.get("Deployment", "web-deployment", namespace)
        return deployment["spec"]["template"]["spec"]["containers"][0]["image"]

    paused = user.sees("pause", "revision/web", *here, "--reason", "by hand")
    eventually(lambda: "by hand" in sandbox.inspect("revision", key).paused)
    sandbox.kubectl("set", "image", "deploy/web-deployment", "*=registry.example/other:2", *here)
    eventually(
        lambda: any(IMAGE in a.patch for a in sandbox.trigger("revision", key, True).actions)
    )

    preview = user.sees("reconcile", "revision", "web", *here, "--dry-run")
    assert f"- image: registry.example/other:2 + image: {IMAGE}" in preview
    assert preview.endswith("not taken: this was a dry run.")
    assert image() == "registry.example/other:2"

    undo = paused.partition("To undo: oarlock ")[2].split()
    assert user.sees(*undo).startswith("Resumed")
    eventually(lambda: image() == IMAGE)
    result = user.json("reconcile", "revision", key)
    assert not result["dryRun"]
    eventually(
        lambda: {"dispatch", "reconcile"} <= {s.name for s in sandbox.spans(result["traceId"])}
    )
    waterfall = user.sees("trace", result["traceId"])
    assert re.search(
        r"trigger gateway .* dispatch gateway \S+ [█▏].* reconcile revision", waterfall
    )


@pytest.mark.slow
def test_a_pause_that_would_stop_nothing_names_the_one_that_would(sandbox, namespace, user):
    sandbox.api.create(revision(), namespace)
    wait_for_run(sandbox, "revision", f"{namespace}/web", "web is Ready")
    for _ in range(RUNS_PER_KEY):  # until the run that made the Service is forgotten
        sandbox.trigger("revision", f"{namespace}/web")
    cluster = ("--kubeconfig", str(sandbox.kubeconfig))
    seen = user.sees("pause", "svc/web-service", "-n", namespace, *cluster)
    assert "this may stop nothing" in seen
    assert f"oarlock pause {namespace}/Revision.serving.knative.dev/web {' '.join(cluster)}" in seen

    user.sees("pause", "ns", namespace)
    assert ANNOTATION in sandbox.api.get("Namespace", namespace)["metadata"]["annotations"]
    seen = user.sees("resume", "svc/web-service", "-n", namespace, *cluster)
    hint = f"oarlock resume namespace/{namespace} {' '.join(cluster)}"
    assert f"Its namespace is still paused: {hint}" in seen


def test_a_controller_is_paused_with_no_gateway_and_the_others_stay(sandbox, namespace):
    """A system namespace of its own keeps the shared controllers running."""
    user = User(KUBECONFIG=sandbox.kubeconfig, OARLOCK_SYSTEM_NAMESPACE=namespace)
    user.sees("pause", "revision", "--reason", "upgrade")
    user.sees("pause", "observer")
    assert user.json("resume", "observer") == {
        "controller": "observer",
        "paused": False,
        "reason": "",
        "changed": True,
    }
    assert sandbox.api.get("ConfigMap", CONFIG_MAP_NAME, namespace)["data"] == {
        "revision": "upgrade"
    }


def test_a_kubeconfig_is_enough_and_its_context_gives_the_namespace(sandbox, namespace, tmp_path):
    kubeconfig = tmp_path / "config"
    kubeconfig.write_bytes(sandbox.kubeconfig.read_bytes())
    context = ("set-context", "other", "--cluster=sandbox", "--user=sandbox")
    sandbox.kubectl("config", *context, f"--namespace={namespace}", f"--kubeconfig={kubeconfig}")
    user = User(KUBECONFIG=kubeconfig, OARLOCK_GATEWAY="a flag overrides this")
    seen = user.sees("why", "sa/default", "--context", "other")
    assert seen.startswith(f"ServiceAccount {namespace}/default No controller reconciles it")


def test_doctor_passes_the_sandbox(user):
    findings = {each["check"]: each for each in user.json("doctor")["findings"]}
    for check in ("version", "resize", "crds", "permissions", "webhooks"):
        assert findings[check]["level"] == "ok", findings[check]


def test_a_terminal_gets_colour_and_a_watch_redraws(user):
    ours, theirs = pty.openpty()
    environment = user.environment | {"TERM": "xterm"}
    command = [OARLOCK, "status", "--watch"]
    with subprocess.Popen(command, env=environment, stdout=theirs, stderr=subprocess.PIPE) as watch:
        os.close(theirs)
        try:
            screen = b""
            while screen.count(b"CONTROLLER") < 2:
                screen += os.read(ours, 65536)
        finally:
            watch.terminate()
            os.close(ours)
    assert b"\x1b[2mCONTROLLER" in screen


@pytest.mark.slow
def test_a_watch_outlives_the_gateway(sandbox, user):
    # Under a shell's background job, it would inherit that SIGINT is ignored.
    command = ["env", "--default-signal=INT", OARLOCK, "status", "--watch", "-o", "json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=user.environment, **pipes) as watch:
        try:
            reports = map(json.loads, watch.stdout)
            assert next(reports)["leading"]
            with sandbox.stopped("gateway"):
                assert any("error" in report for report in reports)
            assert any(report.get("leading") for report in reports)
            watch.send_signal(signal.SIGINT)
            assert (watch.wait(60), watch.stderr.read()) == (130, b"")
        finally:
            watch.kill()
