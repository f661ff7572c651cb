"""Labelling the targets of HPAs: a backlog, and one at a time."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence

from oarlock.keys import DEPLOYMENT, HPA, Key, Object
from oarlock.objects import labels
from tests.bench import objects
from tests.bench.baselines import Baselines
from tests.bench.installs import Install, start_release
from tests.bench.load import CONCURRENCY, Witness, create_all, for_each, witness
from tests.bench.programs.labeller import LABEL, Labeller
from tests.bench.run import Run, percentile, require

CONTENDERS = ("limit", "oarlock", "kopf", "release")
"""Each has the namespace of its name, and watches no other."""

_PROCESSES = {
    "oarlock": ("gateway", "hpa-marker"),
    "kopf": ("kopf",),
    "release": ("release-gateway", "release-hpa-marker"),
}
"""By contender. The first is the one that watches."""
_PAUSE_SECONDS = 0.015
"""Lets one mark's aftermath end before the next HPA."""
_IDLE_SHARE = 0.02
"""Of the CPU that a turn uses, the most that may go to the contenders who wait."""
_IDLE_SECONDS = 0.05
"""Allowed in any case, since one periodic task outweighs that share of a very short turn."""


async def marks(run: Run) -> None:
    count, singles = run.size("hpas", 1000), run.size("single hpas", 100)
    settings = {"*": {"namespaces": "oarlock"}, "gateway": {"lease-duration": "10m"}}
    async with run.cluster(workloads=False, services=["hpa-marker"], settings=settings) as sandbox:
        for namespace in CONTENDERS:
            sandbox.cluster.create_namespace(namespace)
        ours = Install(run, "hpa-marker")
        installs = {"oarlock": ours, "release": await start_release(ours, "release")}
        baselines = Baselines(run)
        baselines.start_kopf("mark", "kopf", CONCURRENCY)
        labeller = baselines.labeller()
        async with labeller.session:
            for contender in CONTENDERS:
                await _backlog(run, labeller, contender, "warm", 3 * CONCURRENCY)
            run.result.cpu_seconds.clear()
            for number, contender in run.turns(CONTENDERS):
                install = installs.get(contender)
                seconds = await _backlog(run, labeller, contender, f"many-{number}", count, install)
                run.record(f"{contender}, marks/s", count / seconds)
                if install:
                    used = run.cpu_of(f"{contender} with aftermath", *install.processes)
                    run.record(f"{contender}, CPU ms/mark", used / count * 1000)
                times = await _one_at_a_time(run, labeller, contender, f"one-{number}", singles)
                run.record(f"{contender}, p50 ms", percentile(times, 0.5) * 1000)
        for contender, install in installs.items():
            logged = len(sandbox.logs(install.service, msg="write"))
            marked = len(await run.kube.list(DEPLOYMENT, contender, labels=LABEL))
            require(logged >= marked, f"{marked} marks left {logged} lines in {contender}'s log")
        for contender in CONTENDERS:
            _require_others_idle(run, contender)


async def _backlog(
    run: Run,
    labeller: Labeller,
    namespace: str,
    batch: str,
    count: int,
    install: Install | None = None,
) -> float:
    """From the moment a contender can see `count` new HPAs until the last label is seen.

    With `install`, a second lap begins at the same moment, and lasts until that has finished.
    """
    async with _targets(run, namespace, batch, count) as (names, seen):
        with contextlib.ExitStack() as holding:
            if namespace in _PROCESSES:
                holding.enter_context(run.held(_PROCESSES[namespace][0]))
            await create_all(run.kube, (_hpa(namespace, name) for name in names))
            await run.quiet()
            require(not seen.passed, "targets were marked before the clock started")
            began_ns = time.time_ns()
            with run.timed(f"{namespace} with aftermath") if install else contextlib.nullcontext():
                with run.timed(namespace) as lap:
                    holding.close()
                    if namespace not in _PROCESSES:
                        await for_each(names, lambda name: labeller.mark(namespace, name))
                    await seen.sees(count)
                if install:
                    await install.finish(str(Key(namespace, DEPLOYMENT, names[0])))
    if install:
        spans = run.sandbox.spans(name="write", service=f"oarlock-{install.service}")
        traced = sum(span.start_ns >= began_ns for span in spans)
        require(traced >= count, f"{count} marks by {namespace} left {traced} spans of a write")
    return lap.seconds


def _require_others_idle(run: Run, contender: str) -> None:
    others = [name for other, names in _PROCESSES.items() if other != contender for name in names]
    taken = run.result.median_cpu(contender, *others)
    total = run.result.median_cpu(contender, *run.result.cpu_seconds[contender][0])
    require(
        taken <= max(total * _IDLE_SHARE, _IDLE_SECONDS),
        f"the others took {taken:.2f} of {total:.2f} CPU seconds in {contender}'s turn",
    )


async def _one_at_a_time(
    run: Run, labeller: Labeller, namespace: str, batch: str, count: int
) -> list[float]:
    times = []
    async with _targets(run, namespace, batch, count) as (names, seen):
        for name in names:
            await asyncio.sleep(_PAUSE_SECONDS)
            began = time.perf_counter()
            await run.kube.create(_hpa(namespace, name))
            if namespace not in _PROCESSES:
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
