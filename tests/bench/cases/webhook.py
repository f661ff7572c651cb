"""Creating a pod through the boost webhook, beside one that does nothing."""

import asyncio
import time

from oarlock.keys import Object
from tests.bench import objects
from tests.bench.cases.growth import WEB, cpu_request, install_boost
from tests.bench.run import Run, percentile, require, until

_CONFIGURATION = "MutatingWebhookConfiguration"
_EXPECTED_CPU = {"idle": "100m", "boost": "200m"}
"""By namespace, each of which has one webhook."""
_PAUSE_SECONDS = 0.005


async def webhook(run: Run) -> None:
    count = run.size("pods", 500)
    async with run.cluster(workloads=False, services=["cpu-boost"]) as sandbox:
        for namespace in _EXPECTED_CPU:
            sandbox.cluster.create_namespace(namespace)
        await _split_webhooks(run)
        await install_boost(run, "boost")
        await _create_pods(run, "warm", 20)
        for number in run.rounds():
            await run.quiet()
            with run.timed("both"):
                times = await _create_pods(run, f"web-{number}", count)
            for namespace, taken in times.items():
                sandbox.api.request("DELETE", f"/api/v1/namespaces/{namespace}/pods")
                run.record(f"{namespace}, p50 ms", percentile(taken, 0.5) * 1000)
                run.record(f"{namespace}, p99 ms", percentile(taken, 0.99) * 1000)


async def _create_pods(run: Run, prefix: str, count: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {namespace: [] for namespace in _EXPECTED_CPU}
    for index in range(count):
        for namespace, expected in _EXPECTED_CPU.items():
            await asyncio.sleep(_PAUSE_SECONDS)
            began = time.perf_counter()
            pod = await run.kube.create(objects.pod(namespace, f"{prefix}-{index}", WEB))
            times[namespace].append(time.perf_counter() - began)
            require(cpu_request(pod) == expected, f"a pod in {namespace} has {cpu_request(pod)}")
    return times


async def _split_webhooks(run: Run) -> None:
    """One update gives each namespace its webhook, so seeing either in force proves both."""
    sandbox = run.sandbox
    address = sandbox.ports.reserve()
    run.start_program("idle-webhook", "idle_webhook", address, sandbox.cluster.control_plane.pki)
    await until(lambda: sandbox.logs("idle-webhook", msg="listening"))
    configuration = sandbox.api.get(_CONFIGURATION, "oarlock-cpu-boost")
    (boost,) = configuration["webhooks"]
    idle = boost | {
        "name": "idle.bench.oarlock.dev",
        "clientConfig": boost["clientConfig"] | {"url": f"https://{address}/"},
        "failurePolicy": "Fail",
    }
    configuration["webhooks"] = [boost | _only_in("boost"), idle | _only_in("idle")]
    sandbox.api.replace(configuration)
    probe = objects.pod("idle", "probe", WEB)

    def idle_was_called() -> bool:
        sandbox.api.create(probe, dry_run=True)
        return f'name="{idle["name"]}"' in sandbox.api.request("GET", "/metrics")

    await until(idle_was_called, 0.2)


def _only_in(namespace: str) -> Object:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
