"""A service comes, changes and goes beside a gateway and another service that never restart."""

from oarlock.host.tracing import VERSION
from oarlock.testing import eventually
from oarlock.v1.gateway_pb2 import OverviewResponse
from tests.node.rig import images
from tests.node.site import PATIENCE, WORKLOAD, run, values
from tests.support import story
from tests.support.deploy.chart import SYSTEM, template


def manifests(tag):
    return template(values(tag, components=["cpu-boost"]), release="boost")


def roll_out(tag):
    run("kubectl", "apply", "-f", "-", input=manifests(tag))
    status = ["rollout", "status", "-n", SYSTEM, f"--timeout={PATIENCE}s"]
    run("kubectl", *status, "deploy/oarlock-cpu-boost")


def test_a_second_service_is_added_upgraded_rolled_back_and_removed(site, namespace):
    def controllers():
        overview = site.ask("gateway", "GatewayService/Overview", {}, OverviewResponse)
        return {each.name: each for each in overview.controllers}

    def works_at(version):
        wanted = [(True, version)] * 2
        eventually(
            lambda: [(r.ready, r.version) for r in controllers()["cpu-boost"].replicas] == wanted
        )
        name = f"pod-{len(site.api.list('Pod', namespace))}"
        assert story.cpu(site.api.create(story.bare_pod(name, **WORKLOAD), namespace)) == "200m"
        story.warm_up(site.api, namespace, name)
        eventually(lambda: story.cpu(site.api.get("Pod", name, namespace)) == "100m")

    site.uninstall(*site.releases())
    eventually(lambda: not site.pods(), PATIENCE)
    site.install("core", values(components=["gateway", "hpa-marker"]))
    eventually(lambda: {name: c.problem for name, c in controllers().items()} == {"hpa-marker": ""})
    first = site.incarnations("gateway", "hpa-marker")

    roll_out(images.CURRENT)
    eventually(site.reach_webhooks)
    story.install_boost(site.api, namespace)
    works_at(VERSION)
    roll_out(images.NEXT)
    works_at(images.NEXT_VERSION)
    roll_out(images.CURRENT)
    works_at(VERSION)

    roll_out(images.INCOMPATIBLE)
    eventually(lambda: "speaks protocol version 99" in controllers()["cpu-boost"].problem)
    site.api.create(story.bare_pod("stranded", **WORKLOAD), namespace)

    run("kubectl", "delete", "-l", "!oarlock.dev/keep", "-f", "-", input=manifests(images.CURRENT))
    assert story.cpu(site.api.get("Pod", "stranded", namespace)) == "200m"
    run("oarlock", "cleanup", "cpu-boost")
    assert story.cpu(site.api.get("Pod", "stranded", namespace)) == "100m"
    assert site.api.get("StartupCPUBoost", "hello", namespace)
    eventually(lambda: controllers().keys() == {"hpa-marker"})
    assert site.incarnations("gateway", "hpa-marker") == first
    assert set(first.values()) == {0}
