"""A short `make chaos`: one fault of each kind."""

import pytest

from oarlock.sandbox.options import SERVICES
from tests.chaos.harness import Harness
from tests.chaos.rig import Rig, sandbox_options


@pytest.mark.slow
@pytest.mark.timeout(480)
def test_five_workloads_end_the_same_with_and_without_faults(sandbox_factory):
    with Rig(sandbox_factory(**sandbox_options(list(SERVICES)))) as rig:
        tally = Harness(rig).compare(seed=1, faults=len(Rig.FAULTS))
    assert tally.faults == len(Rig.FAULTS)
