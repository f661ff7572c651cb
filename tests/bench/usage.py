"""What a process has used, from the Linux kernel."""

import time
from pathlib import Path

_SCHEDULER_CLOCK = 2
_RESET_PEAK = "5"


def cpu_seconds(pid: int) -> float:
    """Of all its threads. This is `clock_getcpuclockid`; /proc counts only in ticks of 10 ms."""
    return time.clock_gettime(~pid << 3 | _SCHEDULER_CLOCK)


def resident_mib(pid: int, *, peak: bool = False) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) / 1024


def forget_peak(pid: int) -> None:
    """From now on, its peak is the most that it has held since this call."""
    Path(f"/proc/{pid}/clear_refs").write_text(_RESET_PEAK)
