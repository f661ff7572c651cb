"""What a process has used, from the Linux kernel."""

import time
from pathlib import Path

_SCHEDULER_CLOCK = 2


def cpu_seconds(pid: int) -> float:
    """Of all its threads. This is `clock_getcpuclockid`; /proc counts only in ticks of 10 ms."""
    return time.clock_gettime(~pid << 3 | _SCHEDULER_CLOCK)


def resident_mib(pid: int, *, peak: bool = False) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) / 1024
