import pytest

from oarlock_cpu_boost.model.pod_status import terminations, unapplied_cpu
from tests.support.cpu_boost.builders import container, pod
from tests.support.cpu_boost.statuses import ended, running, with_container_status


def test_a_container_that_never_ended_is_not_recorded():
    assert terminations(with_container_status(running(5))) == {}


@pytest.mark.parametrize(
    ("spec", "actual", "state", "difference"),
    [
        ("500m/1", "500m/1", running(1), ""),
        ("500m/1", "500m/none", running(1), "app has 500m/none, not 500m/1"),
        ("500m/1", "750m/2", ended(), ""),
        ("1m/5m", "2m/10m", running(1), ""),
    ],
)
def test_unapplied(spec, actual, state, difference):
    status = {"containerStatuses": [container(actual, state=state)]}
    assert unapplied_cpu(pod(container(spec)) | {"status": status}) == difference


@pytest.mark.parametrize(
    ("phase", "metadata"), [("Failed", {}), ("Running", {"deletionTimestamp": "t"})]
)
def test_the_last_status_of_a_dead_pod_is_no_unapplied_revert(phase, metadata):
    status = {"phase": phase, "containerStatuses": [container("750m/2", state=running(1))]}
    assert unapplied_cpu(pod() | {"metadata": metadata, "status": status}) == ""
