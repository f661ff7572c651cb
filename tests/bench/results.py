"""What a run measured, as it is kept in JSON."""

import os
import platform
import statistics
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

Cpu = dict[str, float]
"""CPU seconds, by process."""


class CaseResult(msgspec.Struct):
    samples: dict[str, list[float]] = {}
    """By figure, one for each round. A figure's name ends in its unit."""
    cpu_seconds: dict[str, list[Cpu]] = {}
    """By contender, one for each round."""
    sizes: dict[str, int] = {}
    conditions: str = ""
    seconds: float = 0
    error: str = ""

    def median(self, figure: str) -> float:
        return statistics.median(self.samples[figure])

    def median_cpu(self, contender: str, *processes: str) -> float:
        rounds = self.cpu_seconds[contender]
        return statistics.median(sum(cpu[name] for name in processes) for cpu in rounds)


Results = dict[str, CaseResult]
"""By case."""


def load(path: Path) -> Results:
    return msgspec.json.decode(path.read_bytes(), type=Results) if path.exists() else {}


def save(path: Path, case: str, result: CaseResult) -> None:
    """Replace one case's result, and keep the others."""
    partial = path.with_suffix(".partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(msgspec.json.format(msgspec.json.encode(load(path) | {case: result})))
    partial.replace(path)


def conditions() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (
        f"{datetime.now(UTC):%Y-%m-%d}, {len(os.sched_getaffinity(0))} cores of "
        f"{next(models, platform.machine())}, {memory:.0f} GiB, "
        f"Python {platform.python_version()}, kopf {version('kopf')}"
    )
