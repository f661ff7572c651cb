"""When a controller's statuses are called stale."""

import pytest

from oarlock.pause import pause_reason
from oarlock.v1 import gateway_pb2 as pb
from oarlock_cli.facts.controller_state import Doubt, doubt_in

READY = [pb.Replica(), pb.Replica(ready=True)]
PAUSED = pause_reason("revision", {"data": {"revision": "x"}}, None)


@pytest.mark.parametrize(
    ("status", "doubt"),
    [
        ({}, None),
        ({"name": "other"}, Doubt("absent", "The controller revision is not installed.")),
        ({"replicas": READY[:1]}, Doubt("down", "No replica of revision is ready.")),
        ({"paused_reason": PAUSED}, Doubt("paused", "The controller revision is paused: x.")),
        (
            {"observing_reason": "x"},
            Doubt("observing", "The controller revision only observes: x."),
        ),
    ],
    ids=["at work", "absent", "down", "paused", "observing"],
)
def test_only_a_controller_that_writes_is_trusted(status, doubt):
    overview = pb.OverviewResponse(controllers=[{"name": "revision", "replicas": READY, **status}])
    assert doubt_in(overview, "revision") == doubt
