"""The gateway's cache of pods: filling it, and the cost of one change."""

import asyncio
import signal
import subprocess
import sys

import msgspec

from oarlock.keys import CONFIG_MAP, POD, Key
from oarlock.queries import Query
from oarlock.v1 import gateway_pb2 as pb
from tests.bench import objects
from tests.bench.baselines import Baselines
from tests.bench.installs import require_code
from tests.bench.load import create_all
from tests.bench.run import AS_IN_A_POD, ROOT, Run, require, until
from tests.support import release

_READER = "pod-reader"
_SIZES = ("small", "large")
"""Each is a namespace."""
_NAMESPACES = {"large": "large", "small": "small", "release": "large"}
"""By contender."""
_FEW_PODS = 100
_PAUSE_SECONDS = 0.004


async def cache(run: Run) -> None:
    pods, keys = run.size("pods", 10_000, _FEW_PODS), run.size("keys", 1000, 10)
    controllers = {_READER: "tests.bench.programs.pod_reader:PodReader"}
    settings = {"gateway": {"leader-election": False}}
    async with run.cluster(
        workloads=False, services=[], controllers=controllers, settings=settings
    ) as sandbox:
        sandbox.stop("gateway", _READER)
        for namespace, count in zip(_SIZES, (_FEW_PODS, pods), strict=True):
            sandbox.cluster.create_namespace(namespace)
            await create_all(run.kube, (objects.large_pod(namespace, n) for n in range(count)))
            roots = (
                objects.new(CONFIG_MAP, namespace, f"app-{n}", {"reader": ""}) for n in range(keys)
            )
            await create_all(run.kube, roots)
        sample = await run.kube.get(Key.of(objects.large_pod("large", 0)))
        run.result.sizes["pod bytes"] = len(msgspec.json.encode(sample))
        baselines = Baselines(run)
        for turn, (number, contender) in enumerate(run.turns(list(_NAMESPACES))):
            if turn % len(_NAMESPACES) == 0:
                await _sync_kopf(run, baselines, pods, number)
            released = contender == "release"
            env = release.environment() if released else AS_IN_A_POD
            sandbox.restart("gateway", {"namespaces": _NAMESPACES[contender]}, env)
            if contender == "large":
                await _sync_gateway(run, pods)
            sandbox.restart(_READER, env=env)
            require_code(run, "gateway", _READER, released=released)
            await _change_pods(run, contender, keys, turn)
            sandbox.stop("gateway", _READER, how=signal.SIGKILL)


async def _sync_gateway(run: Run, count: int) -> None:
    """The first question about a kind starts its watch, and is answered once that has synced."""
    last = objects.large_pod("large", count - 1)
    request = pb.ReadRequest(queries=[Query(POD, "large", Key.of(last).name).to_proto()])
    gateway = run.sandbox.gateway()
    await run.quiet()
    with run.timed("gateway sync") as lap:
        answer = await until(lambda: next(gateway.Read(request)).answers[0].objects)
    held = sum(watch.objects for watch in run.sandbox.overview().watches if watch.kind == "Pod")
    require(held == count, f"the gateway holds {held} of {count} pods")
    env = msgspec.json.decode(answer[0])["spec"]["containers"][0]["env"]
    require(env == last["spec"]["containers"][0]["env"], "the gateway does not hold whole pods")
    run.record("gateway, sync s", lap.seconds)
    run.record("gateway, peak MiB", run.resident_mib("gateway", peak=True))


async def _sync_kopf(run: Run, baselines: Baselines, count: int, number: int) -> None:
    """By kopf's own clock, which leaves out its imports."""
    with run.timed("kopf sync"):
        baselines.start_kopf("load", "large", count)
        reports = await until(lambda: run.sandbox.logs("kopf", msg="loaded")[number:], 0.2)
    run.record("kopf, sync s", reports[0]["seconds"])
    run.record("kopf, peak MiB", run.resident_mib("kopf", peak=True))
    run.sandbox.stop("kopf", how=signal.SIGKILL)
    run.sandbox.remove("kopf")


async def _change_pods(run: Run, contender: str, keys: int, turn: int) -> None:
    """Each change wakes one key, which reads its ten pods again."""
    sandbox, events = run.sandbox, run.size("events", 300, 10)
    namespace = _NAMESPACES[contender]

    def reconciles() -> int:
        return sandbox.status(_READER).counters["reconciles_done"]

    def is_idle() -> bool:
        status = sandbox.overview().controllers[0]
        return status.keys == keys and not (status.depth or status.running or status.failing)

    await until(lambda: is_idle() and reconciles() >= keys, 0.1)
    await run.quiet()
    before, stamps = reconciles(), {}
    with run.timed(contender):
        for index in range(events):
            pod = objects.large_pod(namespace, index * 10 % _FEW_PODS)
            stamp = stamps[pod["metadata"]["labels"]["app"]] = f"{turn:03}-{index:06}"
            await run.kube.patch(Key.of(pod), {"metadata": {"labels": {"stamp": stamp}}})
            await asyncio.sleep(_PAUSE_SECONDS)
        await until(is_idle)
    for app, stamp in stamps.items():
        key = f"{namespace}/{app}"
        await until(lambda k=key, s=stamp: sandbox.inspect(_READER, k).runs[0].result.summary == s)
    ran = reconciles() - before
    require(events * 0.9 <= ran <= events, f"{events} changes led to {ran} reconciles")
    run.record(f"{contender}, CPU ms/event", run.cpu_of(contender, "gateway") / events * 1000)


async def synthetic(run: Run) -> None:
    large = run.size("pods", 100_000, 100)
    for _, (size, count) in run.turns(list(zip(_SIZES, (large // 10, large), strict=True))):
        command = [sys.executable, "-m", "tests.bench.programs.synthetic_cache", str(count)]
        report = msgspec.json.decode(subprocess.check_output(command, cwd=ROOT))
        require((report["stored"], report["found"]) == (count, 10), f"the store says {report}")
        run.record(f"{size}, s", report["seconds"])
        run.record(f"{size}, MiB", report["mib"])
