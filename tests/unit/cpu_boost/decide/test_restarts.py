import pytest

from oarlock_cpu_boost.decide.restarts import restarting_containers
from oarlock_cpu_boost.model.marks import Marks
from tests.support.cpu_boost.statuses import NOW, ended, running, with_container_status

RESTARTS = {
    "terminated": (with_container_status(ended()), 0, True),
    "backing off": (with_container_status({"waiting": {}}, last=ended()), 0, True),
    "started again unseen": (with_container_status(running(2), 1, ended()), 0, True),
    "started again long ago": (with_container_status(running(300), 1, ended()), 0, False),
    "ended before the revert": (with_container_status(ended()), 1, False),
    "started from that same end": (with_container_status(running(2), 1, ended()), 1, False),
    "first start": (with_container_status({"waiting": {}}), 0, False),
    "never restarts": (with_container_status(ended(), policy="Never"), 0, False),
    "success under OnFailure": (with_container_status(ended(0), policy="OnFailure"), 0, False),
    "failure under OnFailure": (with_container_status(ended(), policy="OnFailure"), 0, True),
    "success under Always": (with_container_status(ended(0)), 0, True),
    "finished": (with_container_status(ended(), phase="Failed"), 0, False),
    "being deleted": (
        with_container_status(ended()) | {"metadata": {"deletionTimestamp": "t"}},
        0,
        False,
    ),
}


@pytest.mark.parametrize(("the_pod", "known", "again"), RESTARTS.values(), ids=RESTARTS)
def test_restarting(the_pod, known, again):
    assert (
        restarting_containers(the_pod, Marks(NOW, {}, False, {"app": known}), NOW)
        == ["app"] * again
    )
