"""The whole suite with its examples, and nothing happening."""

import asyncio

from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock.sandbox.options import GATEWAY, SERVICES
from oarlock_cpu_boost.model.figures.record import UNCOUNTED
from tests.bench.cases.growth import BOOSTED
from tests.bench.run import Run, require, until

SUITE = (GATEWAY, *SERVICES)


async def rest(run: Run) -> None:
    seconds = run.size("seconds", 30)
    async with run.cluster(workloads=True, examples=True) as sandbox:
        sandbox.kubectl("wait", "--for=condition=Ready", "ksvc/hello", "-ndemo", "--timeout=2m")
        # The example's boost ends ten seconds after its pods are ready.
        await until(lambda: not sandbox.api.list("Pod", "demo", labels=BOOSTED), 0.5)
        await until(lambda: not any(map(_is_uncounted, sandbox.api.list("Pod", "demo"))), 0.5)
        await run.quiet()
        pids = [sandbox.process(name).pid for name in SUITE]
        for _ in run.rounds():
            with run.timed("rest") as lap:
                await asyncio.sleep(seconds)
            require(pids == [sandbox.process(name).pid for name in SUITE], "a process restarted")
            require(all(sandbox.status(name).ready for name in SERVICES), "a service is not ready")
            run.record("suite, % of a core", run.cpu_of("rest", *SUITE) / lap.seconds * 100)
            for name in SUITE:
                run.record(f"{name}, MiB", run.resident_mib(name))


def _is_uncounted(pod: Object) -> bool:
    return UNCOUNTED in annotations(pod)
