"""Two installations with disjoint namespaces, which share one ClusterStartupCPUBoost."""

import pytest

from oarlock.objects import condition
from oarlock.sandbox.manifests import Component, grant
from oarlock.testing import eventually
from tests.support.cli.user import User
from tests.support.cpu_boost.builders import cpu_of
from tests.support.cpu_boost.cluster import ClusterBoost
from tests.support.cpu_boost.namespace import BOOSTED, NAME, ORIGINAL, starting

pytestmark = pytest.mark.slow

FIRST, SECOND = "oarlock-system", "second-system"


def add_second_install(sandbox, namespace):
    """A gateway and a cpu-boost, with the accounts of the first."""
    sandbox.cluster.create_namespace(SECOND)
    anything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    for account in ("oarlock-gateway", f"oarlock-{NAME}"):
        sandbox.cluster.apply_all(grant(account, anything, account, FIRST, SECOND))
    settings = {"system-namespace": SECOND, "namespaces": namespace}
    address = sandbox.ports.reserve()
    service = sandbox.add(NAME, settings=settings | {"gateway": address}, connect=False)
    settings |= {"address": address, "controllers": f"{NAME}={sandbox.address(service)}"}
    gateway = sandbox.add("gateway", settings=settings, connect=False)

    admission = sandbox.process(service).settings["admission-address"]
    for kind, configuration in Component(NAME).webhooks(admission, "").items():
        first = sandbox.api.get(kind, f"oarlock-{NAME}")["webhooks"][0]
        configuration["metadata"]["name"] += f".{SECOND}"
        for hook in configuration["webhooks"]:
            hook["clientConfig"]["caBundle"] = first["clientConfig"]["caBundle"]
        sandbox.api.create(configuration)
    return gateway, service


def test_each_boosts_its_own_namespaces_and_keeps_its_own_share(sandbox_factory):
    def shares():
        return {
            entry["name"]: (entry.get("activeContainerBoosts", 0), entry["totalContainerBoosts"])
            for entry in wide.get()["status"]["installs"]
        }

    confined = {"*": {"namespaces": "east"}}
    sandbox = sandbox_factory(services=[NAME], settings=confined, tracing=False)
    gateway, service = add_second_install(sandbox, "west")
    wide = ClusterBoost(sandbox)
    east, west, neither = map(wide.namespace, ("east", "west", "north"))
    for ns, count in ((east, 2), (west, 3)):
        eventually(lambda ns=ns: cpu_of(ns.create(starting(), dry_run=True)) == BOOSTED)
        for number in range(count):
            assert cpu_of(ns.create(starting(name=f"web-{number}"))) == BOOSTED
    assert cpu_of(neither.create(starting())) == ORIGINAL
    wide.wait_counts(5, 5)
    assert shares() == {FIRST: (2, 2), SECOND: (3, 3)}

    # Neither finds anything to correct in what the other wrote.
    version = wide.get()["metadata"]["resourceVersion"]
    assert not sandbox.reconcile(NAME, wide.key).actions
    assert not sandbox.reconcile(service, wide.key).actions
    assert wide.get()["metadata"]["resourceVersion"] == version

    west.make_ready("web-0")
    wide.wait_counts(4, 5)

    # One that is down stops no edit, and its removal leaves the other's pods and share alone.
    sandbox.stop(gateway, service)
    wide.patch({"metadata": {"annotations": {"oarlock.dev/max-cpu": "8"}}})
    flags = ("--system-namespace", SECOND, "--namespaces", "west")
    done = User.of(sandbox).run("cleanup", NAME, *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    west.wait_reverted("web-1")
    assert east.is_boosted("web-1")
    wide.wait_counts(2, 5)
    assert shares() == {FIRST: (2, 2), SECOND: (0, 3)}
    assert condition(wide.get(), "Active")["status"] == "True"
