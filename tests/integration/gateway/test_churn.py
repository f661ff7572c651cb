"""Keys that come and go leave nothing behind."""

import pytest

from oarlock import limits
from tests.support.puppet.widgets import PUPPET, Widgets, come_and_go

BATCH = 1000
MIB = 1 << 20


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_twenty_thousand_keys_leave_the_gateways_memory_flat(sandbox_factory):
    sandbox = sandbox_factory(**PUPPET)
    widgets, resident = Widgets(sandbox), []
    for batch in range(20):
        come_and_go(widgets, [f"w{batch}-{number}" for number in range(BATCH)])
        metrics = sandbox.metrics("gateway")
        resident.append(metrics.value("process_resident_memory_bytes"))
        history = metrics.value("oarlock_history_bytes")
        print(f"batch {batch}: {resident[-1] / MIB:.1f} MiB, {history / MIB:.1f} in history")
        assert history <= limits.HISTORY_BYTES
    # The history is full by half-way. The allocator alone moves the size by up to 2 MiB, so from
    # there a leak of 350 bytes a key would show.
    assert 0 < resident[-1] <= resident[10] + 3 * MIB
