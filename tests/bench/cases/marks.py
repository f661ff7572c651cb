"""Labelling the targets of HPAs: a backlog, and one at a time."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence

from oarlock.keys import DEPLOYMENT, HPA, Object
from oarlock.objects import labels
from tests.bench import objects
from tests.bench.baselines import Baselines
from tests.bench.load import CONCURRENCY, Witness, create_all, for_each, witness
from tests.bench.programs.labeller import LABEL, Labeller
from tests.bench.run import Run, percentile, require

CONTENDERS = ("limit", "oarlock", "kopf")
"""Each has the namespace of its name, and watches no other."""

_WATCHERS = {"oarlock": "gateway", "kopf": "kopf"}
_PAUSE_SECONDS = 0.015
"""Lets one mark's aftermath end before the next HPA."""


async def marks(run: Run) -> None:
    count, singles = run.size("hpas", 1000), run.size("single hpas", 100)
    settings = {"*": {"namespaces": "oarlock"}, "gateway": {"lease-duration": "10m"}}
    async with run.cluster(workloads=False, services=["hpa-marker"], settings=settings) as sandbox:
        for namespace in CONTENDERS:
            sandbox.cluster.create_namespace(namespace)
        baselines = Baselines(run)
        baselines.start_kopf("mark", "kopf", CONCURRENCY)
        labeller = baselines.labeller()
        async with labeller.session:
            for contender in CONTENDERS:
                await _backlog(run, labeller, contender, "warm", 3 * CONCURRENCY)
            run.result.cpu_seconds.clear()
            for number, contender in run.turns(CONTENDERS):
                seconds = await _backlog(run, labeller, contender, f"many-{number}", count)
                run.record(f"{contender}, marks/s", count / seconds)
                times = await _one_at_a_time(run, labeller, contender, f"one-{number}", singles)
                run.record(f"{contender}, p50 ms", percentile(times, 0.5) * 1000)
        logged = len(sandbox.logs("hpa-marker", msg="write"))
        marked = len(await run.kube.list(DEPLOYMENT, "oarlock", labels=LABEL))
        require(logged >= marked, f"{marked} marks left {logged} lines in the write log")
        require(sandbox.spans(name="write"), "no span of a write was exported")


async def _backlog(run: Run, labeller: Labeller, namespace: str, batch: str, count: int) -> float:
    """From the moment a contender can see `count` new HPAs until the last label is seen."""
    async with _targets(run, namespace, batch, count) as (names, seen):
        watcher = _WATCHERS.get(namespace)
        with contextlib.ExitStack() as holding:
            if watcher:
                holding.enter_context(run.held(watcher))
            await create_all(run.kube, (_hpa(namespace, name) for name in names))
            await run.quiet()
            require(not seen.passed, "targets were marked before the clock started")
            with run.timed(namespace) as lap:
                holding.close()
                if not watcher:
                    await for_each(names, lambda name: labeller.mark(namespace, name))
                await seen.sees(count)
    return lap.seconds


async def _one_at_a_time(
    run: Run, labeller: Labeller, namespace: str, batch: str, count: int
) -> list[float]:
    times = []
    async with _targets(run, namespace, batch, count) as (names, seen):
        for name in names:
            await asyncio.sleep(_PAUSE_SECONDS)
            began = time.perf_counter()
            await run.kube.create(_hpa(namespace, name))
            if namespace not in _WATCHERS:
                await labeller.mark(namespace, name)
            await seen.sees(len(times) + 1)
            times.append(seen.passed[name] - began)
    return times


@contextlib.asynccontextmanager
async def _targets(
    run: Run, namespace: str, batch: str, count: int
) -> AsyncIterator[tuple[Sequence[str], Witness]]:
    names = [f"{batch}-{index}" for index in range(count)]
    await create_all(run.kube, (_deployment(namespace, name, batch) for name in names))
    async with witness(
        run.kube, DEPLOYMENT, namespace, _is_marked, labels=f"batch={batch}", metadata_only=True
    ) as seen:
        await run.quiet()
        yield names, seen


def _is_marked(target: Object) -> bool:
    return labels(target).get(LABEL) == "true"


def _deployment(namespace: str, name: str, batch: str) -> Object:
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [objects.container()]},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return objects.new(DEPLOYMENT, namespace, name, {"batch": batch}, spec=spec)


def _hpa(namespace: str, name: str) -> Object:
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    return objects.new(HPA, namespace, name, spec={"scaleTargetRef": target, "maxReplicas": 5})
