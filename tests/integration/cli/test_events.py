"""`oarlock events` against a real observer, which is killed and stopped meanwhile."""

import contextlib
import json
import signal
import subprocess

import pytest

from oarlock.testing import eventually
from tests.support.cli.user import OARLOCK
from tests.support.harness.objects import deployment
from tests.support.observer.observers import Observer, event, on_node, pod

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def running(user, *arguments, **streams):
    # Under a shell's background job, it would inherit that SIGINT is ignored.
    command = ["env", "--default-signal=INT", OARLOCK, "events", *arguments]
    with subprocess.Popen(command, env=user.environment, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def test_it_finds_a_deleted_workloads_pods_and_follows_a_new_one(
    sandbox, namespace, user, tmp_path
):
    observer, api = Observer(sandbox, "observer", namespace), sandbox.api
    observer.wait_synced("Deployment.apps", "ReplicaSet.apps")
    web = deployment("web")
    web["spec"]["replicas"] = 1
    web["spec"]["template"]["metadata"]["annotations"] = on_node(crash_loop="OOMKilled")
    api.create(web, namespace)
    api.create(pod("bystander", crash_loop="1"), namespace)
    observer.wait_for("bystander", "container_waiting")
    of_web = ("--for", "deploy/web", "-n", namespace)
    eventually(lambda: "CrashLoopBackOff" in user.sees("events", *of_web, "--warnings"))
    api.delete("Deployment", "web", namespace)
    eventually(lambda: observer.query(kind="Pod", reason="deleted"))

    seen = user.sees("events", *of_web, "--utc")
    for words in ("UTC", "Deployment/web ScalingReplicaSet", "(OOMKilled)", "deleted: "):
        assert words in seen
    assert "bystander" not in seen
    found = user.json("events", "-A", "--reason", "OOMKilled", "--since", "1h")
    assert namespace in {record["object"]["namespace"] for record in found["records"]}
    assert user.json("events", "-n", namespace, "--limit", 1)["truncated"]
    assert "is not a time" in user.is_told(2, "events", "--since", "last night or so")

    output = tmp_path / "output"
    with (
        output.open("w") as sink,
        running(user, *of_web, "--reason", "created", "-f", stdout=sink),
    ):
        eventually(lambda: output.read_text().count("created:") == 1)
        api.create(pod("another"), namespace)
        api.create(web, namespace)
        eventually(lambda: output.read_text().count("created:") == 2)
    assert "another" not in output.read_text()


def test_following_outlives_the_observer_and_ends_quietly(sandbox, namespace, user, tmp_path):
    output, errors = tmp_path / "output", tmp_path / "errors"
    arguments = ("-n", namespace, "--reason", "Noted", "--follow")
    noted = []

    def note():
        noted.append(f"note-{len(noted)}")
        sandbox.api.create(event(noted[-1], namespace), namespace)

    def all_are_shown():
        records = map(json.loads, output.read_text().splitlines())
        assert [r["message"] for r in records if r["source"] == "event"] == noted

    note()
    with (
        output.open("w") as out,
        errors.open("w") as err,
        running(user, *arguments, "-o", "json", stdout=out, stderr=err) as process,
    ):
        eventually(all_are_shown)
        for how in (signal.SIGKILL, signal.SIGTERM):
            with sandbox.stopped("observer", how=how):
                note()
                eventually(lambda: "none is ready" in user.is_told(3, "events"))
            note()
            eventually(all_are_shown)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    told = [line.partition(",")[0] for line in errors.read_text().splitlines()]
    assert told == ["waiting for the observer", "the observer answers again"] * 2

    with running(user, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
