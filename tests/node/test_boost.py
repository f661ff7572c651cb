"""A boost, as the kernel sees it."""

import statistics
from functools import partial

from oarlock.objects import condition
from oarlock.testing import eventually
from tests.node.rig.images import BUSYBOX
from tests.node.site import PATIENCE, SERVER, run
from tests.support import story

QUOTA = "/sys/fs/cgroup/cpu/cpu.cfs_quota_us"
RUNS = 3
START_UP = f"""
cat {QUOTA}
read began _ < /proc/uptime
i=0; while [ $i -lt 300000 ]; do let i++; done
read ended _ < /proc/uptime
echo $began $ended
"""


def start(site, namespace, name, app):
    """Returns the quota that a start-up began with, its seconds, and its container's ID."""
    pod = story.bare_pod(name, image=BUSYBOX, command=[*SERVER[:2], START_UP + SERVER[2]])
    pod["metadata"]["labels"] = {"app": app}
    pod["spec"]["containers"][0] |= {
        "resources": {"requests": {"cpu": "50m"}, "limits": {"cpu": "100m"}},
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    }
    site.api.create(pod, namespace)

    def ready():
        found = site.api.get("Pod", name, namespace)
        return (condition(found, "Ready") or {}).get("status") == "True" and found

    container = eventually(ready, PATIENCE)["status"]["containerStatuses"][0]["containerID"]
    quota, began, ended = run("kubectl", "logs", "-n", namespace, name).split()
    return int(quota), float(ended) - float(began), container


def test_the_quota_rises_and_falls_back_and_start_up_is_faster(suite, namespace, capsys):
    def has_fallen_back(name, container):
        assert run("kubectl", "exec", "-n", namespace, name, "--", "cat", QUOTA).strip() == "10000"
        (status,) = suite.api.get("Pod", name, namespace)["status"]["containerStatuses"]
        assert (status["containerID"], status["restartCount"]) == (container, 0)

    boost = story.boost()
    boost["spec"]["resourcePolicy"]["containerPolicies"][0]["percentageIncrease"]["value"] = 900
    boost["spec"]["durationPolicy"]["podCondition"]["type"] = "Ready"
    suite.api.create(boost, namespace)
    probe = story.bare_pod("probe")
    eventually(lambda: story.cpu(suite.api.create(probe, namespace, dry_run=True)) == "1")

    seconds = {"plain": [], "hello": []}
    for number in range(RUNS):
        for app, wanted in (("plain", 10_000), ("hello", 100_000)):
            name = f"{app}-{number}"
            quota, took, container = start(suite, namespace, name, app)
            assert quota == wanted
            eventually(partial(has_fallen_back, name, container))
            seconds[app].append(round(took, 2))
            suite.api.delete("Pod", name, namespace)
    with capsys.disabled():
        print(
            f"\nStart-up seconds: {seconds['plain']} at 100m, {seconds['hello']} boosted to 1 CPU"
        )
    assert statistics.median(seconds["hello"]) < statistics.median(seconds["plain"]) / 2
