"""Each mix of the latest release and this code, as in a rolling upgrade and a rollback."""

import pytest

from oarlock.testing import eventually
from tests.support import release
from tests.support.puppet.widgets import PUPPET, Widgets, controller_status

NAMES = [f"w{number}" for number in range(40)]
REPLICAS = ("puppet", "puppet-2")


@pytest.mark.slow
def test_no_change_is_missed_in_any_mix(sandbox_factory):
    cluster = sandbox_factory(**PUPPET, replicas={"puppet": 2}, tracing=False)
    widgets, old = Widgets(cluster), set()
    for name in NAMES:
        widgets.put(name, source="source", work=0.1)
    seen = set()

    def swap(process):
        """Under load. Afterwards both replicas must take keys, and read and write for them."""
        widgets.put_source("source", f"before {len(seen)}")
        old.symmetric_difference_update([process])
        env = release.environment() if process in old else release.checkout_environment()
        cluster.restart(process, env=env)
        assert release.is_run_by(cluster, process) == (process in old)
        eventually(
            lambda: [each.ready for each in controller_status(cluster).replicas] == [True] * 2
        )
        before = [cluster.status(name).counters["writes"] for name in REPLICAS]
        value = f"after {len(seen)}"
        widgets.put_source("source", value)
        eventually(lambda: widgets.values() == dict.fromkeys(NAMES, value))
        for name, writes in zip(REPLICAS, before, strict=True):
            eventually(
                lambda name=name, writes=writes: cluster.status(name).counters["writes"] > writes
            )
        seen.add(("gateway" in old, len(old - {"gateway"})))

    # Back to the release and up again, each time with the gateway first.
    for process in ("gateway", *REPLICAS) * 2:
        swap(process)
    assert seen == {(gateway, replicas) for gateway in (True, False) for replicas in (0, 1, 2)}
