"""Two gateways and three replicas."""

import signal
from collections import Counter

import grpc
import pytest

from oarlock.testing import consistently, eventually
from oarlock.v1 import gateway_pb2 as pb
from tests.support.faults.api_proxy import ApiProxy
from tests.support.puppet.widgets import PUPPET, WIDGET, controller_status, refusal, watch

GATEWAYS = {"gateway", "gateway-2"}


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    return tmp_path_factory.mktemp("journal") / "runs"


@pytest.fixture(scope="module")
def cluster(module_sandbox_factory, journal):
    settings = {"gateway": {"lease-duration": "8s"}, "puppet": {"journal": journal}}
    return module_sandbox_factory(**PUPPET, gateways=2, replicas={"puppet": 3}, settings=settings)


@pytest.fixture
def roles(cluster):
    """The leader and the standby."""
    leader = eventually(lambda: cluster.overview().leading and cluster.leader())
    [standby] = GATEWAYS - {leader}
    eventually(lambda: cluster.overview(standby).leader == cluster.overview(leader).identity)
    return leader, standby


def entries(journal, namespace):
    lines = [line.split() for line in journal.read_text().splitlines()]
    return [(what, key, int(pid)) for what, key, pid, _ in lines if key.startswith(f"{namespace}/")]


def test_a_standby_is_warm_and_points_to_the_leader(cluster, widgets, roles):
    leader, standby = roles
    widgets.converge()
    assert watch(cluster, WIDGET, standby).synced
    assert cluster.overview(standby).leader_address == cluster.address(leader)
    for call, request in (("Trigger", pb.TriggerRequest), ("Enqueue", pb.EnqueueRequest)):
        asked = request(controller="puppet", key=widgets.key("w"))
        error = refusal(getattr(cluster.gateway(standby), call), asked)
        assert error.code() == grpc.StatusCode.FAILED_PRECONDITION
        assert cluster.address(leader) in error.details()
        assert dict(error.trailing_metadata())["oarlock-leader"] == cluster.address(leader)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_the_standby_takes_over_and_misses_no_change(cluster, widgets, roles, how):
    leader, standby = roles
    widgets.put("reader", source="s")
    widgets.reaches("reader", "absent")
    widgets.put("paused", {"oarlock.dev/paused": "by hand"}, value="v")
    before = widgets.api.get("Lease", "oarlock-gateway", cluster.system_namespace)["spec"]
    with cluster.stopped(leader, how=how):
        holder = widgets.api.get("Lease", "oarlock-gateway", cluster.system_namespace)["spec"]
        released = holder.get("holderIdentity") != before["holderIdentity"]
        assert released or how == signal.SIGKILL
        widgets.put_source("s", "meanwhile")
        widgets.put("new", value="meanwhile")
        widgets.reaches("reader", "meanwhile")
        widgets.reaches("new", "meanwhile")
        assert cluster.overview(standby).leading
        assert eventually(lambda: widgets.inspect("paused").paused).endswith("by hand")
        assert widgets.value("paused") is None
    after = widgets.api.get("Lease", "oarlock-gateway", cluster.system_namespace)["spec"]
    assert after["leaseTransitions"] == before["leaseTransitions"] + 1


def test_a_gateway_that_loses_the_lease_cancels_its_calls(cluster, widgets, roles, journal):
    leader, standby = roles
    with ApiProxy(cluster) as proxy, proxy.in_front_of(standby), cluster.stopped(leader):
        eventually(lambda: cluster.overview(standby).leading)
        widgets.put("w", work=3600)
        eventually(lambda: entries(journal, widgets.namespace))
        with proxy.frozen():
            eventually(lambda: not cluster.overview(standby).leading)
            eventually(lambda: entries(journal, widgets.namespace)[1][0] == "end")
            consistently(lambda: len(entries(journal, widgets.namespace)) == 2, 0.5)
        widgets.converge("afterwards")


def test_replicas_share_keys_and_one_may_die_under_load(cluster, widgets, roles, journal):
    names = [f"w{index}" for index in range(60)]
    victim = cluster.process("puppet-2").pid
    eventually(lambda: all(replica.ready for replica in controller_status(cluster).replicas))

    def change_all(value):
        for name in names:
            widgets.put(name, value=value, work=0.3)

    def in_hand():
        counts = Counter(
            what for what, _, pid in entries(journal, widgets.namespace) if pid == victim
        )
        return counts["begin"] > counts["end"]

    change_all("first")
    eventually(in_hand)
    with cluster.stopped("puppet-2", how=signal.SIGKILL):
        change_all("second")
    change_all("third")
    eventually(lambda: widgets.values() == dict.fromkeys(names, "third"))

    running = {}
    log = entries(journal, widgets.namespace)
    last_of_victim = max(index for index, (_, _, pid) in enumerate(log) if pid == victim)
    for index, (what, key, pid) in enumerate(log):
        if what == "end":
            assert running.pop(key) == pid
        else:
            died_with_it = running.get(key) == victim and index > last_of_victim
            assert key not in running or died_with_it, f"{key} ran twice at once"
            running[key] = pid
    assert len({pid for _, _, pid in log}) == 4
