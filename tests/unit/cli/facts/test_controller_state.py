"""When a controller's statuses are called stale."""

import pytest

from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.facts.controller_state import doubt_in

READY = [pb.Replica(), pb.Replica(ready=True)]


@pytest.mark.parametrize(
    ("status", "doubt"),
    [
        ({"replicas": READY}, ""),
        ({"name": "other", "replicas": READY}, "The controller revision is not installed."),
        ({"replicas": READY[:1]}, "No replica of revision is ready."),
        ({"replicas": READY, "paused_reason": "x"}, "The controller revision is paused: x."),
        ({"replicas": READY, "observing_reason": "x"}, "The controller revision only observes: x."),
    ],
    ids=["at work", "absent", "down", "paused", "observing"],
)
def test_only_a_controller_that_writes_is_trusted(status, doubt):
    overview = pb.OverviewResponse(controllers=[{"name": "revision", **status}])
    assert doubt_in(overview, "revision") == doubt
