"""`oarlock boosts`, against the service."""

import pytest

from oarlock.testing import eventually
from tests.support import release
from tests.support.cli.user import User
from tests.support.cpu_boost.builders import boost, container, pod, seconds
from tests.support.cpu_boost.cluster import ClusterBoost
from tests.support.cpu_boost.namespace import NAME

pytestmark = pytest.mark.slow


def test_it_tells_boosts_of_one_name_apart_and_points_out_what_is_amiss(sandbox, user):
    with ClusterBoost(sandbox, duration=seconds(3600)) as wide:
        ns, other = wide.namespace(), wide.namespace()
        ns.add_boost(boost(name=wide.name, selector={"matchLabels": {"app": "db"}}))
        ns.add_boost(boost(name="typo", selector={"matchLabels": {"app": "wbe"}}))
        for number in range(3):
            ns.create(pod(name=f"web-{number}"))
        ns.create(pod(container("none/none"), name="db", labels={"app": "db"}))
        other.create(pod())

        def all_are_counted():
            found = user.json("boosts", wide.name, "-A")["boosts"]
            timed = [[w["boostedReady"]["samples"] for w in each["workloads"]] for each in found]
            assert [each["namespace"] for each in found] == ["", ns.name]
            assert [sorted(samples) for samples in timed] == [[1, 3], [0]]

        eventually(all_are_counted, 120)
        cluster_wide, typo, namesake = user.sees("boosts", "-n", ns.name).split(" StartupCPUBoost ")
        assert f"ClusterStartupCPUBoost {wide.name} in {ns.name}" in cluster_wide
        assert other.name not in cluster_wide
        assert "3 boosted Gain not known: there is no control group" in cluster_wide
        assert "It far outlasts start-up: it lasts 1h" in cluster_wide
        assert "It is always skipped: 1 for NoCPU" in namesake
        assert "It has matched no pod" in typo

        assert "4 pods boosted in 2 workloads" in user.sees("boosts", wide.name)
        assert "did you mean typo?" in user.is_told(5, "boosts", "typos", "-n", ns.name)
        assert "oarlock boosts typo -A" in user.is_told(5, "boosts", "typo", "-n", other.name)
    assert "No boost applies in kube-public" in user.sees("boosts", "-n", "kube-public")
    assert "No boost applies in shpo" in user.sees("boosts", "-n", "shpo")


def test_it_says_that_the_service_is_down_or_too_old(sandbox_factory):
    sandbox = sandbox_factory(services=[NAME], tracing=False)
    user = User.of(sandbox)
    with sandbox.stopped(NAME):
        eventually(lambda: "no replica of cpu-boost is ready" in user.is_told(3, "boosts"))
    sandbox.restart(NAME, env=release.environment())
    eventually(lambda: "of an older release" in user.is_told(3, "boosts"))
