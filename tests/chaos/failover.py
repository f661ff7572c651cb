"""`python -m tests.chaos.failover`: the time from a leader's end to the standby's first write."""

import random
import signal
import statistics
import tempfile
import time
from pathlib import Path

from oarlock.testing import Sandbox, eventually
from tests.support.puppet.widgets import PUPPET, Widgets

ROUNDS = 5


def measure(sandbox, widgets, how):
    leader = eventually(lambda: sandbox.overview().leading and sandbox.leader())
    process, value = sandbox.process(leader), str(time.time())
    process.supervised = False  # restarted, it would take its own Lease back at once
    time.sleep(random.uniform(0, 2))  # so that rounds meet every phase of the renewal
    started = time.monotonic()
    sandbox.kill(leader, how)
    process.child.wait()
    widgets.put("w", value=value)
    while widgets.value("w") != value:
        time.sleep(0.01)
    seconds = time.monotonic() - started
    sandbox.start(leader)
    return seconds


def main():
    with (
        tempfile.TemporaryDirectory() as directory,
        Sandbox(Path(directory), **PUPPET, gateways=2) as sandbox,
    ):
        widgets = Widgets(sandbox)
        for how in (signal.SIGTERM, signal.SIGKILL):
            times = [measure(sandbox, widgets, how) for _ in range(ROUNDS)]
            print(f"{how.name}: median {statistics.median(times):.1f} s, worst {max(times):.1f} s")


if __name__ == "__main__":
    main()
