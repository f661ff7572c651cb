"""The history of an observer that is disturbed, beside that of one that is not."""

import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from oarlock.testing import consistently, eventually
from oarlock.v1 import controller_pb2
from tests.support.faults.api_proxy import ApiProxy
from tests.support.observer.activity import Activity
from tests.support.observer.builders import reasons
from tests.support.observer.crashing import BOUNDARIES
from tests.support.observer.observers import POD_LIFECYCLE, Pair, event, pod, run_and_delete_pod

CRASHING = "tests.support.observer.crashing:CrashingObserver"


def assert_same_history(pair, twin):
    """Past one last pod, since both feeds have carried everything earlier once it is there."""
    run_and_delete_pod(pair.sandbox.api, pair.namespace, "last")
    for observer in (pair, twin):
        observer.wait_for("last", "deleted")
        observer.wait_for("last", "Scheduled")

    def same():
        assert pair.ids() == twin.ids()

    eventually(same)
    pair.wait_delivered()
    assert pair.query(source="gap") == []


def kill(sandbox, *names):
    sandbox.stop(*names, how=signal.SIGKILL)
    sandbox.start(*names)


@pytest.mark.parametrize("with_gateway", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_kill_at_each_boundary_changes_nothing(sandbox, namespace, observer, pair, with_gateway):
    pair.start(target=CRASHING)
    order = pair.directory / "crash-at"
    for index, boundary in enumerate(BOUNDARIES):
        order.write_text(boundary)
        sandbox.api.create(pod(f"web-{index}"), namespace)
        sandbox.api.delete("Pod", f"web-{index - 1}", namespace, missing_ok=True)
        eventually(lambda: not order.exists())
        kill(sandbox, pair.name, *[pair.gateway] * with_gateway)
    assert_same_history(pair, observer)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_kills_at_random_change_nothing(sandbox, namespace, observer, pair):
    pair.start()
    rng = random.Random(7)
    steps = Activity(sandbox.api, namespace, rng).steps()
    for _ in range(12):
        victims = rng.choice([[pair.name], [pair.gateway], [pair.name, pair.gateway]])
        for _ in range(rng.randrange(1, 6)):
            next(steps)
        sandbox.stop(*victims, how=signal.SIGKILL)
        for _ in range(rng.randrange(6)):
            next(steps)
        sandbox.start(*victims)
    assert_same_history(pair, observer)


def test_what_happens_in_an_outage_is_recorded_or_declared(sandbox, namespace, tmp_path):
    api = sandbox.api
    with ApiProxy(sandbox) as proxy, Pair(sandbox, namespace, tmp_path) as pair:
        pair.start(gateway={"kubeconfig": proxy.kubeconfig("gateway")})
        with sandbox.stopped(pair.name):
            run_and_delete_pod(api, namespace, "from-the-buffer")
        pair.wait_for("from-the-buffer", "deleted")
        pair.wait_for("from-the-buffer", "Scheduled")

        with sandbox.stopped(pair.gateway, how=signal.SIGKILL):
            run_and_delete_pod(api, namespace, "from-the-server")
            api.create(pod("doomed"), namespace)
            eventually(lambda: pair.details()["feed.Pod.state"] == "waiting")
            result = sandbox.reconcile(pair.name, f"{namespace}/doomed")
            assert result.outcome == controller_pb2.OUTCOME_RETRY
            assert result.summary.startswith("the history lacks created")
            assert "the observer awaits the feed" in result.summary
            assert pair.pod_reasons("doomed") == []
        pair.wait_for("doomed", "ready")
        assert (
            pair.pod_reasons("from-the-buffer")
            == pair.pod_reasons("from-the-server")
            == POD_LIFECYCLE
        )
        assert pair.query(source="gap") == []

        with proxy.answering(r"pods.*timeoutSeconds=4(&|$)", 410):  # the catch-up watch
            miss_two_pods(pair)
            assert_declared(pair)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_changes_that_a_restarted_api_server_has_lost_are_declared(sandbox_factory, tmp_path):
    sandbox = sandbox_factory(services=["observer"], tracing=False)
    with Pair(sandbox, sandbox.create_namespace(), tmp_path) as pair:
        pair.start()
        sandbox.api.create(pod("doomed"), pair.namespace)
        pair.wait_for("doomed", "ready")

        def forget():
            sandbox.stop("kube-apiserver", how=signal.SIGKILL)
            sandbox.start("kube-apiserver")

        miss_two_pods(pair, forget)
        assert_declared(pair)


def miss_two_pods(pair, then=lambda: None):
    api, namespace = pair.sandbox.api, pair.namespace
    with pair.sandbox.stopped(pair.name, pair.gateway):
        api.delete("Pod", "doomed", namespace, grace_seconds=0)
        run_and_delete_pod(api, namespace, "unseen")
        then()


def assert_declared(pair):
    assert pair.wait_for("doomed", "deleted").details["finalStateUnknown"] == "true"
    (gap,) = pair.query(source="gap", kind="Pod")
    assert "410" in gap.details["cause"]
    assert pair.pod_reasons("unseen") == []
    assert gap in pair.timeline("unseen").records
    assert gap in pair.timeline("doomed").records
    assert pair.details()["history.gaps"] == str(len(pair.query(source="gap")))


@pytest.mark.slow
def test_a_quiet_feed_of_events_rejoins_the_shared_watch_and_keeps_up(sandbox, namespace, pair):
    pair.start(gateway={"watch-timeout": "15s"})

    def move_the_cluster_on():
        patch = {"metadata": {"annotations": {"touched": str(random.random())}}}
        return sandbox.api.patch("Namespace", namespace, "", patch)["metadata"]["resourceVersion"]

    with sandbox.stopped(pair.gateway):
        move_the_cluster_on()
    pair.wait_synced()
    watches = {"resource": "events", "namespace": namespace}
    eventually(lambda: len(sandbox.audit.open_watches(**watches)) == 1)
    version = int(move_the_cluster_on())
    eventually(lambda: int(pair.details()["feed.Event.resource_version"]) >= version, 120)
    assert pair.query(source="gap") == []


@pytest.mark.slow
def test_a_silent_gateway_shows_in_status_and_is_given_up_on(sandbox, namespace, pair):
    pair.start()
    with sandbox.frozen(pair.gateway):
        sandbox.api.create(event("meanwhile", namespace))
        eventually(lambda: pair.details()["feed.Event.state"] == "waiting")
        consistently(lambda: pair.details()["feed.Event.problem"], 0.5)
        assert pair.details()["feed.Event.lag"] != "0s"
    pair.wait_for("thing", "Noted")


def run_as_documented(heading, pair, here):
    """The manual's commands, with the observer's directory standing in for its container."""
    manual = (Path(__file__).parents[3] / "docs/reference/observer.md").read_text()
    define, *_ = re.findall(r"^observer\(\).*", manual, re.MULTILINE)
    steps = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", manual, re.DOTALL)[1]
    kubectl = 'kubectl() { [ "$1" = exec ] || return 0; shift 6; "$@"; }'
    script = f"{kubectl}\n{define}\n{steps}".replace("/var/lib/oarlock", str(pair.directory))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    return subprocess.check_output(["sh", "-ec", script], cwd=here, env=env, text=True)


@pytest.mark.slow
def test_a_running_observer_is_backed_up_and_restored(sandbox, namespace, pair, tmp_path):
    pair.start(change_kinds="")
    sandbox.api.create(event("before", namespace, reason="Before"))
    pair.wait_for("thing", "Before")
    assert run_as_documented("Back up", pair, tmp_path) == "copied 1 records to copy.db\n"
    sandbox.api.create(event("after", namespace, reason="After"))
    pair.wait_for("thing", "After")
    ids = pair.ids()

    run_as_documented("Restore", pair, tmp_path)
    sandbox.restart(pair.name)
    pair.wait_for("thing", "After")
    assert (reasons(pair.query()), pair.ids()) == (["Before", "After"], ids)
    eventually(lambda: sandbox.status(pair.name).counters["event_records"] == 1)
    assert pair.database.with_name("history.db.replaced").exists()
