"""The gain that `oarlock boosts` reports, beside what the containers measured themselves."""

import os
import statistics

import pytest

from oarlock.objects import annotations, condition, labels
from oarlock.testing import eventually
from oarlock_cpu_boost.model.figures.record import CONTROL, RECORD
from tests.node.rig.images import BUSYBOX
from tests.node.site import PATIENCE, SERVER, run
from tests.support.cli.user import User
from tests.support.cpu_boost.builders import boost, container, percent, pod
from tests.support.cpu_boost.namespace import deployment

PODS_PER_GROUP = 7
PODS_AT_ONCE = 6
"""Boosted, they use under one core, so their own limits set the pace on a busy machine too."""
PLAIN_QUOTA, BOOSTED_QUOTA = 3_000, 15_000
START_UP = """
read quota < /sys/fs/cgroup/cpu/cpu.cfs_quota_us
read began _ < /proc/uptime
i=0; while [ $i -lt 250000 ]; do let i++; done
read ended _ < /proc/uptime
echo $quota $began $ended
"""


def start_pods(site, namespace):
    """Scales up until chance has filled both groups. Returns each pod's seconds, by its quota."""

    def ready_pods():
        pods = site.api.list("Pod", namespace)
        return [each for each in pods if (condition(each, "Ready") or {}).get("status") == "True"]

    seconds, replicas = {PLAIN_QUOTA: {}, BOOSTED_QUOTA: {}}, 0
    while min(map(len, seconds.values())) < PODS_PER_GROUP:
        replicas += PODS_AT_ONCE
        assert replicas <= 60, f"one group stays too small: {seconds}"
        site.api.patch("Deployment", "web", namespace, {"spec": {"replicas": replicas}})
        eventually(lambda wanted=replicas: len(ready_pods()) == wanted, PATIENCE)
        for ready in ready_pods():
            name = ready["metadata"]["name"]
            quota, began, ended = run("kubectl", "logs", "-n", namespace, name).split()
            assert int(quota) == (PLAIN_QUOTA if CONTROL in labels(ready) else BOOSTED_QUOTA)
            seconds[int(quota)][name] = float(ended) - float(began)
    return [list(seconds[quota].values()) for quota in (PLAIN_QUOTA, BOOSTED_QUOTA)]


def test_the_reported_gain_agrees_with_the_containers_own_timing(suite, namespace, capsys):
    app = container(
        "30m/30m",
        image=BUSYBOX,
        command=[*SERVER[:2], START_UP + SERVER[2]],
        readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    )
    suite.api.create(boost(percent(400), control_percent="50"), namespace)

    def every_replica_knows_the_boost():
        made = [suite.api.create(pod(app), namespace, dry_run=True) for _ in range(10)]
        return all(RECORD in annotations(each) for each in made)

    eventually(every_replica_knows_the_boost)
    suite.api.create(deployment("web", app, replicas=0), namespace)
    control, boosted = start_pods(suite, namespace)

    user = User(KUBECONFIG=os.environ["KUBECONFIG"])

    def complete_report():
        (found,) = user.json("boosts", "-n", namespace)["boosts"]
        assert found["findings"] == []
        (workload,) = found["workloads"]
        samples = [workload[each]["samples"] for each in ("controlReady", "boostedReady", "lasted")]
        assert samples == [len(control), len(boosted), len(boosted)]
        return workload

    report = eventually(complete_report, PATIENCE)
    own_gain = statistics.median(control) - statistics.median(boosted)
    with capsys.disabled():
        print(f"\nThe containers measured a gain of {own_gain:.1f} s.")
        print(user.run("boosts", "-n", namespace).stdout)
    assert (int(report["control"]), int(report["boosted"])) == (len(control), len(boosted))
    assert report["gain"]["verdict"] == "GAIN_VERDICT_FASTER"
    # The report's times are in whole seconds, and end at a probe. They also include the start of
    # the shell and of the server, which the limit slows as well.
    assert report["gain"]["seconds"] == pytest.approx(own_gain, abs=2 + own_gain / 10)
