import pytest

from oarlock import limits
from oarlock.errors import InvalidInput
from oarlock.v1 import controller_pb2 as pb
from oarlock.v1.gateway_pb2 import Run
from oarlock_gateway.dispatch.breaker import Breaker
from oarlock_gateway.dispatch.description import Description
from oarlock_gateway.dispatch.history import History
from oarlock_gateway.endpoints import replicas_in


def test_history_keeps_the_newest_runs_and_the_newest_keys():
    history = History(capacity=20_000)
    for number in range(1000):
        history.add(f"key-{number}", Run(cause="once"))
        history.add("busy", Run(cause=str(number)))
    assert history.bytes <= 20_000
    assert [int(run.cause) for run in history.of("busy")] == [999, 998, 997, 996, 995]
    assert (len(history.of("key-0")), len(history.of("key-999"))) == (0, 1)


def test_history_drops_a_large_patch_but_not_its_action():
    history, patches = History(), ["{}", "x" * (limits.HISTORY_PATCH_BYTES + 1)]
    history.add("key", Run(result={"actions": [{"object": "o", "patch": p} for p in patches]}))
    assert [action.patch for action in history.of("key")[0].result.actions] == ["{}", ""]
    assert history.writers_of("o") == {"key"}


@pytest.mark.parametrize(
    ("written", "runs", "apart", "trips"),
    [
        pytest.param("woke", 15, 0.01, True, id="a fight over one object"),
        pytest.param("woke", 1000, 1, False, id="one write a second"),
        pytest.param("other", 80, 0.01, False, id="a burst of honest work"),
        pytest.param("other", 150, 0.01, True, id="a loop through a second object"),
    ],
)
def test_the_breaker(written, runs, apart, trips):
    breaker = Breaker.closed(burst=10, interval=10)
    for run in range(runs):
        breaker.note_run("woke", [written], run * apart)
    assert ("woke" in breaker.reason) == trips
    breaker.note_run("woke", [], runs * apart + 1)
    assert bool(breaker.reason) == trips
    breaker.note_run("woke", [], runs * apart + 10)
    assert not breaker.reason


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"protocol_version": 2}, "it speaks protocol version 2, and this gateway speaks 1"),
        ({"name": "other"}, "it is the controller 'other', not mine"),
        ({"main_kind": ""}, "malformed kind"),
        ({"roots": [{"kind": "Secret"}]}, "Secrets are never cached"),
        ({"roots": [{"kind": "Pod", "label_selector": "a=("}]}, "malformed label selector"),
    ],
)
def test_a_description_that_cannot_be_served_is_refused(changes, cause):
    sound = {"protocol_version": 1, "name": "mine", "main_kind": "Pod"}
    assert Description.parse("mine", pb.DescribeResponse(**sound)).concurrency == 1
    with pytest.raises(InvalidInput, match=cause):
        Description.parse("mine", pb.DescribeResponse(**sound | changes))


def endpoint_slice(*endpoints, family="IPv4", controller="mine"):
    labels = {"oarlock.dev/controller": controller, "kubernetes.io/service-name": "svc"}
    return {
        "metadata": {"namespace": "system", "labels": labels},
        "addressType": family,
        "ports": [{"name": "probes", "port": 1}, {"name": "grpc", "port": 7400}],
        "endpoints": [
            {"addresses": [address], "targetRef": {"uid": uid}, "conditions": {"ready": ready}}
            for address, uid, ready in endpoints
        ],
    }


def test_replicas_are_the_ready_pods_of_each_labelled_service_counted_once():
    slices = [
        endpoint_slice(("2001:db8::1", "a", True), ("2001:db8::3", "c", True), family="IPv6"),
        endpoint_slice(("192.0.2.1", "a", True), ("192.0.2.2", "b", False)),
        endpoint_slice(controller="scaled-to-zero"),
    ]
    assert replicas_in(slices) == {
        "mine": dict.fromkeys(["192.0.2.1:7400", "[2001:db8::3]:7400"], "svc.system.svc"),
        "scaled-to-zero": {},
    }
