import pytest

from oarlock.v1 import gateway_pb2
from oarlock_cli.explain import status
from oarlock_cli.options import ClientOptions


def overview(**controller):
    replicas = [gateway_pb2.Replica(ready=True)]
    controllers = [gateway_pb2.ControllerStatus(name="revision", replicas=replicas, **controller)]
    return gateway_pb2.OverviewResponse(leading=True, leader="host_1", controllers=controllers)


def test_failing_keys_are_listed_but_are_not_oarlocks_failure():
    notes = [gateway_pb2.KeyNote(key=f"ns-{n}/Pod/p", message="no", failures=3) for n in range(20)]
    report = status.draw(overview(failing=30, failing_keys=notes), ClientOptions())
    text = report.page.text().plain
    assert "revision fails on ns-4/Pod/p:\n  no (3 times in a row)" in text
    assert "revision fails on 25 more" in text
    assert text.endswith("Next: oarlock why ns-0/Pod/p")
    assert not report.failed

    options = ClientOptions(namespace="ns-9")
    narrowed = status.draw(overview(failing=30, failing_keys=notes), options).page.text().plain
    assert narrowed.count("fails on") == 1
    assert narrowed.endswith("Next: oarlock why ns-9/Pod/p")


@pytest.mark.parametrize(
    ("state", "failed"),
    [(gateway_pb2.WATCH_STATE_FORBIDDEN, True), (gateway_pb2.WATCH_STATE_NOT_SERVED, False)],
)
def test_a_forbidden_watch_is_a_failure_and_an_absent_kind_is_not(state, failed):
    response = overview()
    response.watches.add(kind="Job.batch", state=state, problem="why")
    report = status.draw(response, ClientOptions())
    assert report.failed is failed
    assert ("Job.batch is broken:\n  why" in report.page.text().plain) is failed
