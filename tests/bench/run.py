"""One case in progress: its sandbox, its clock and its result."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from oarlock.kube import Kube
from oarlock.testing.sandbox import Sandbox
from tests.bench import results
from tests.bench.usage import cpu_seconds, resident_mib

T = TypeVar("T")

ROOT = Path(__file__).parents[2]
AS_IN_A_POD = {"PYTHONPATH": f"{ROOT}/tests/bench/programs/as_in_a_pod:{ROOT}"}
"""With these variables, a process of the checkout imports all that it would in a cluster."""

WORKLOAD_PROCESSES = ("kube-controller-manager", "kube-scheduler", "nodes")

_QUIET_SECONDS = 0.25
_QUIET_CORES = 0.3


class NotDone(Exception):
    """The work was not done as asked, so its time means nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise NotDone(problem)


@dataclass(frozen=True)
class Plan:
    case: str
    rounds: int
    scale: float
    deadline: float
    """Seconds, after which the case fails."""
    output: Path
    directory: Path
    profile: Sequence[str]


@dataclass
class Lap:
    seconds: float = 0


class Run:
    sandbox: Sandbox
    kube: Kube
    """The API server, as its administrator."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.result = results.CaseResult(conditions=results.conditions())
        self._began = time.monotonic()

    def size(self, name: str, full: int, multiple_of: int = 1) -> int:
        """How many objects to use at this run's scale."""
        size = max(1, round(full * self.plan.scale / multiple_of)) * multiple_of
        self.result.sizes[name] = size
        return size

    def rounds(self) -> range:
        return range(self.plan.rounds)

    def turns(self, contenders: Sequence[T]) -> Iterator[tuple[int, T]]:
        """Each contender in each round, with a different one going first each time."""
        for number in self.rounds():
            for place in range(len(contenders)):
                yield number, contenders[(number + place) % len(contenders)]

    def record(self, figure: str, value: float) -> None:
        self.result.samples.setdefault(figure, []).append(round(value, 4))
        print(f"  {figure}: {value:,.2f}", file=sys.stderr, flush=True)
        self.save()

    def save(self) -> None:
        self.result.seconds = round(time.monotonic() - self._began, 1)
        results.save(self.plan.output, self.plan.case, self.result)

    @contextlib.contextmanager
    def open_sandbox(self, **options: Any) -> Iterator[Sandbox]:
        """With the settings and the tracing that every case has."""
        settings = options.pop("settings", {})
        settings["services"] = {"max-writes-per-second": 0, **settings.get("services", {})}
        # The sandbox hurries spans, for tests.
        env = {"*": {"OTEL_BSP_SCHEDULE_DELAY": None, **AS_IN_A_POD}}
        with Sandbox(self.plan.directory, settings=settings, env=env, **options) as self.sandbox:
            yield self.sandbox

    @contextlib.asynccontextmanager
    async def cluster(self, *, workloads: bool, **options: Any) -> AsyncIterator[Sandbox]:
        """Without `workloads`, nothing in the cluster reacts to what a case creates."""
        with self.open_sandbox(**options):
            if not workloads:
                self.sandbox.stop(*WORKLOAD_PROCESSES, how=signal.SIGKILL)
            self.kube = await Kube.connect(self.sandbox.kubeconfig, manager="bench")
            try:
                with self.profiling():
                    yield self.sandbox
            finally:
                await self.kube.close()

    def start_program(self, name: str, module: str, *arguments: object) -> None:
        """Run a module of `programs` beside the sandbox's processes."""
        command = [sys.executable, "-m", f"tests.bench.programs.{module}", *map(str, arguments)]
        self.sandbox.run(name, command, env={"PYTHONPATH": str(ROOT)})

    @contextlib.contextmanager
    def timed(self, contender: str) -> Iterator[Lap]:
        """Also records the CPU time of every process."""
        lap, before, began = Lap(), self._cpu(), time.perf_counter()
        yield lap
        lap.seconds = time.perf_counter() - began
        used = {name: round(now - before.get(name, 0), 4) for name, now in self._cpu().items()}
        self.result.cpu_seconds.setdefault(contender, []).append(used)

    def cpu_of(self, contender: str, *processes: str) -> float:
        """The seconds that these used in the contender's latest lap."""
        return sum(self.result.cpu_seconds[contender][-1][name] for name in processes)

    def resident_mib(self, process: str, *, peak: bool = False) -> float:
        return resident_mib(self.sandbox.process(process).pid, peak=peak)

    async def quiet(self) -> None:
        """Wait, for a while, until earlier work has stopped using the processor."""
        for _ in range(24):
            before = sum(self._cpu().values())
            await asyncio.sleep(_QUIET_SECONDS)
            if sum(self._cpu().values()) - before < _QUIET_SECONDS * _QUIET_CORES:
                return

    @contextlib.contextmanager
    def held(self, process: str) -> Iterator[None]:
        """Freeze a process while its work piles up, so that making the work is not timed."""
        self.sandbox.kill(process, signal.SIGSTOP)
        try:
            yield
        finally:
            self.sandbox.kill(process, signal.SIGCONT)

    @contextlib.contextmanager
    def profiling(self, *phase: str) -> Iterator[None]:
        """Sample those of the running processes that `--profile` names."""
        with contextlib.ExitStack() as stack:
            for name in self.sandbox.processes.keys() & self.plan.profile:
                stem = "-".join([self.plan.case, name, *phase])
                target = self.plan.output.with_name(f"{stem}.stacks")
                options = ["--nonblocking", "--gil", "--format=raw", f"--output={target}"]
                command = [Path(sys.executable).with_name("py-spy"), "record", *options]
                spy = subprocess.Popen([*command, f"--pid={self.sandbox.process(name).pid}"])
                stack.enter_context(spy)
                stack.callback(spy.send_signal, signal.SIGINT)
            yield

    def _cpu(self) -> results.Cpu:
        pids = {name: process.pid for name, process in self.sandbox.processes.items()}
        return {
            name: cpu_seconds(pid) for name, pid in {**pids, "bench": os.getpid()}.items() if pid
        }


async def until(check: Callable[[], T], every: float = 0.02) -> T:
    """The first true answer. The case's own deadline bounds the wait."""
    while not (answer := check()):
        await asyncio.sleep(every)
    return answer


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
