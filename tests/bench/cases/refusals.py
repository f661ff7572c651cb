"""What a drain costs transition-rule while it keeps asking for a pod that may not go."""

import asyncio

from oarlock.keys import Object
from oarlock.sandbox.api import ApiError
from tests.bench import objects
from tests.bench.cases.growth import RULE_SET, WEB, ready_pods
from tests.bench.run import Run, require, until

_SERVICE = "transition-rule"
_RULE = "one-at-a-time"
_PAUSE_SECONDS = 0.02
_WARM_EVICTIONS = 5


async def refusals(run: Run) -> None:
    large, evictions = run.size("pods", 1000, 10), run.size("evictions", 100)
    counts = {"small": large // 10, "large": large}
    async with run.cluster(workloads=True, services=[_SERVICE]):
        for namespace, count in counts.items():
            await _guard_pods(run, namespace, count)
        for _, namespace in run.turns(list(counts)):
            # The first refusal puts the pod into the ledger, so it is not a repeated one.
            await _evict(run, namespace, _WARM_EVICTIONS)
            with run.timed(namespace):
                await _evict(run, namespace, evictions)
            for unit, process in (("CPU", _SERVICE), ("gateway CPU", "gateway")):
                used = run.cpu_of(namespace, process)
                run.record(f"{namespace}, {unit} ms/refusal", used / evictions * 1000)


async def _guard_pods(run: Run, namespace: str, count: int) -> None:
    """One pod may be down, and one is: it is never scheduled."""
    run.sandbox.cluster.create_namespace(namespace)
    metadata = {"name": namespace, "labels": {"oarlock.dev/transition-guard": "enabled"}}
    run.sandbox.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    await ready_pods(run, namespace, [WEB] * (count - 1))
    down = objects.pod(namespace, "down", WEB)
    down["spec"]["schedulingGates"] = [{"name": "oarlock.dev/bench"}]
    await run.kube.create(down)
    rules = [{"name": _RULE, "availablePolicy": {"maxUnavailableValue": 1}}]
    spec = {"selector": {"matchLabels": WEB}, "rules": rules}
    rule_set = objects.new(RULE_SET, namespace, "web", spec=spec)
    rule_set["metadata"]["annotations"] = {"oarlock.dev/guard": "eviction"}
    await run.kube.create(rule_set)
    await until(lambda: _RULE in _refusal(run, namespace, {"dryRun": ["All"]}), 0.2)


async def _evict(run: Run, namespace: str, times: int) -> None:
    """Returns once any work that follows the answers has ended, too."""
    for _ in range(times):
        refusal = _refusal(run, namespace, {})
        require(_RULE in refusal, f"an eviction in {namespace} was {refusal or 'allowed'}")
        await asyncio.sleep(_PAUSE_SECONDS)
    await run.quiet()


def _refusal(run: Run, namespace: str, options: Object) -> str:
    """The message of the 429 that an eviction gets. Empty if it is allowed."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web-0"}}
    path = f"/api/v1/namespaces/{namespace}/pods/web-0/eviction"
    try:
        run.sandbox.api.request("POST", path, eviction | {"deleteOptions": options})
    except ApiError as error:
        if error.code != 429:
            raise
        return error.message
    return ""
