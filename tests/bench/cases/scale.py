"""One gateway in the largest cluster: a stream of changes, and then lists in its midst."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Sequence

import aiohttp

from oarlock.sandbox.options import GATEWAY
from tests.bench.installs import Install
from tests.bench.programs.scripted_pods import PODS_PER_APP, Change, app_name, namespace_of
from tests.bench.programs.scripted_server import Report
from tests.bench.run import Run, percentile, require, until
from tests.bench.scripted_cluster import SERVER, Script, scripted_cluster
from tests.bench.sightings import Sightings
from tests.bench.usage import forget_peak

_READER = "stamp-reader"
_PERIOD_SECONDS = 10
_WARM_SECONDS = 2
_WITHHELD_SECONDS = 2
"""The changes of this time reach the gateway only through its list."""
_PROBE_SECONDS = 0.01
_RENEW_DEADLINE_SECONDS = 10
"""Two thirds of the default `lease-duration`."""
_STALL_SECONDS = 15
"""If no further change is reconciled for this long, the rest are taken for lost."""
_LATE_SECONDS = 1
"""A server that is ever further behind than this did not keep the rate."""
_TRACES_CHECKED = 10


async def scale(run: Run) -> None:
    pods, rate = run.size("pods", 150_000, PODS_PER_APP), run.size("changes", 500)
    async with scripted_cluster(run, pods) as script:
        run.sandbox.add(GATEWAY, settings={"leader-election": True, "discover-controllers": False})
        # With no controller, the gateway has listed nothing yet. It is restarted to meet this one.
        began = time.perf_counter()
        run.sandbox.add(_READER, "tests.bench.programs.stamp_reader:StampReader")
        cluster = _Cluster(run, script, pods, rate)
        await cluster.load(began)
        with run.profiling():
            for _ in run.rounds():
                await cluster.measure_changes()
        # Every relist comes last, or what one left allocated would count as steady for the next.
        with run.profiling("relist"):
            for _ in run.rounds():
                await cluster.measure_relist()


class _Cluster:
    def __init__(self, run: Run, script: Script, pods: int, rate: int) -> None:
        self._run = run
        self._script = script
        self._pods = pods
        self._rate = rate
        self._install = Install(run, _READER)
        self._sightings = Sightings(run.sandbox.log_path(_READER))

    async def load(self, began: float) -> None:
        def apps_seen() -> int:
            self._sightings.read()
            return len(self._sightings.by_app)

        await until(lambda: apps_seen() == self._pods // PODS_PER_APP, 0.2)
        self._run.record("start, s", time.perf_counter() - began)
        await self._script.start(self._rate)
        await asyncio.sleep(_WARM_SECONDS)
        report = await self._script.stop()
        await self._lags(report.changes)
        self._require_whole_list(report)
        self._run.result.sizes["pod bytes"] = report.bytes_listed // self._pods

    async def measure_changes(self) -> None:
        run = self._run
        with run.timed("changes"):
            await self._script.start(self._rate)
            await asyncio.sleep(_PERIOD_SECONDS)
            report = await self._script.stop()
            lags = await self._lags(report.changes)
        require(report.late_seconds < _LATE_SECONDS, "the server could not keep the rate")
        require(not report.pods_listed, "the gateway listed pods unasked")
        await self._require_traces(report.changes[: len(lags) // 4])
        # By the time that the changes took to make, so a gateway that is behind can exceed 1.
        seconds = len(report.changes) / self._rate
        for process in (GATEWAY, _READER, SERVER):
            run.record(f"{process}, cores", run.cpu_of("changes", process) / seconds)
        quarter = len(lags) // 4
        run.record("early lag, p50 ms", percentile(lags[:quarter], 0.5) * 1000)
        run.record("late lag, p50 ms", percentile(lags[-quarter:], 0.5) * 1000)
        run.record("lag, p99 ms", percentile(lags, 0.99) * 1000)
        run.record("steady, MiB", run.resident_mib(GATEWAY))

    async def measure_relist(self) -> None:
        run, stepped_down = self._run, self._times_stepped_down()
        forget_peak(run.sandbox.process(GATEWAY).pid)
        began = time.monotonic()
        async with _probing(run) as answers:
            await self._script.start(self._rate)
            with run.timed("relist") as lap:
                await self._script.expire(_WITHHELD_SECONDS)
            await asyncio.sleep(_WARM_SECONDS)
            report = await self._script.stop()
            unrenewed = _longest_gap([began, *report.renewals, time.monotonic()])
            lags = await self._lags(report.changes)
        self._require_whole_list(report)
        lost = (
            unrenewed >= _RENEW_DEADLINE_SECONDS
            or self._times_stepped_down() > stepped_down
            or not run.sandbox.overview().leading
        )
        run.record("relist, s", lap.seconds - _WITHHELD_SECONDS)
        run.record("relist, peak MiB", run.resident_mib(GATEWAY, peak=True))
        run.record("relist, longest pause ms", _longest_gap(answers) * 1000)
        run.record("relist, longest lag s", max(lags))
        run.record("relist, longest unrenewed s", unrenewed)
        run.record("relist, Leases lost", int(lost))

    async def _lags(self, changes: Sequence[Change]) -> list[float]:
        """Waits until every change has been seen by a reconcile."""
        lags: list[float] = []
        progressed = time.monotonic()
        while len(lags) < len(changes):
            await asyncio.sleep(0.1)
            self._sightings.read()
            for change in changes[len(lags) :]:
                if (lag := self._sightings.lag(change)) is None:
                    stalled = time.monotonic() - progressed > _STALL_SECONDS
                    require(not (stalled and self._install.is_idle()), f"{change} was never seen")
                    break
                lags.append(lag)
                progressed = time.monotonic()
        return lags

    def _require_whole_list(self, report: Report) -> None:
        watches = self._run.sandbox.overview().watches
        (pods,) = (watch for watch in watches if watch.kind == "Pod")
        require(report.pods_listed == self._pods, f"the gateway listed {report.pods_listed} pods")
        require(pods.objects == self._pods, f"the gateway holds {pods.objects} pods")
        require(not pods.metadata_only, "the gateway does not hold whole pods")

    async def _require_traces(self, changes: Sequence[Change]) -> None:
        """A sample of the reconciles must reach the receiver, from both processes."""
        for change in changes[:: max(1, len(changes) // _TRACES_CHECKED)]:
            key = f"{namespace_of(change.app)}/{app_name(change.app)}"
            trace_id = self._run.sandbox.inspect(_READER, key).runs[0].result.trace_id
            await self._install.await_trace(trace_id)

    def _times_stepped_down(self) -> int:
        return len(self._run.sandbox.logs(GATEWAY, msg="no longer leading"))


@contextlib.asynccontextmanager
async def _probing(run: Run) -> AsyncIterator[list[float]]:
    """The times of answers to /healthz, which the gateway's event loop serves."""
    url = f"http://{run.sandbox.process(GATEWAY).settings['probe-address']}/healthz"
    answers = [time.monotonic()]

    async def keep_probing() -> None:
        while True:
            async with session.get(url) as response:
                await response.read()
            answers.append(time.monotonic())
            await asyncio.sleep(_PROBE_SECONDS)

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        task = asyncio.create_task(keep_probing())
        try:
            yield answers
        finally:
            answers.append(time.monotonic())
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task


def _longest_gap(moments: Sequence[float]) -> float:
    return max(later - earlier for earlier, later in itertools.pairwise(sorted(moments)))
