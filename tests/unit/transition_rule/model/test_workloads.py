"""How many pods a workload wants."""

import pytest

from oarlock_transition_rule.model.workloads import scale_of


@pytest.mark.parametrize(
    ("spec", "status", "wanted"),
    [
        pytest.param({}, {}, 1, id="one by default"),
        pytest.param({"parallelism": 3, "completions": 9}, {"succeeded": 2}, 3, id="under way"),
        pytest.param({"parallelism": 3, "completions": 9}, {"succeeded": 8}, 1, id="nearly done"),
        pytest.param({"parallelism": 3}, {"succeeded": 1}, 0, id="its work queue is empty"),
        pytest.param({"suspend": True}, {}, 0, id="suspended"),
        pytest.param({}, {"conditions": [{"type": "Failed", "status": "True"}]}, 0, id="failed"),
    ],
)
def test_how_many_pods_a_job_wants(spec, status, wanted):
    job = {"kind": "Job", "metadata": {}, "spec": spec, "status": status}
    assert scale_of(job).replicas == wanted
