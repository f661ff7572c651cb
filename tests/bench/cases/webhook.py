"""Creating a pod through the boost webhook, beside one that does nothing."""

import asyncio
import itertools
import time
from collections.abc import Iterable, Sequence

from oarlock.keys import NAMESPACE, Kind, Object
from oarlock.objects import condition
from oarlock_cpu_boost.model.kinds import CLUSTER_BOOST
from tests.bench import objects
from tests.bench.cases.growth import WEB, cpu_request, install_boost
from tests.bench.load import create_all
from tests.bench.run import Run, percentile, require, until

_SERVICE_ACCOUNT = Kind("ServiceAccount", "", "v1")
_CONFIGURATION = "MutatingWebhookConfiguration"
_IDLE = "idle"
"""The label of the namespaces that have the idle webhook. All others have cpu-boost's."""
_EXPECTED_CPU = {_IDLE: "100m", "boost": "200m"}
_PAUSE_SECONDS = 0.005


async def webhook(run: Run) -> None:
    async with run.cluster(workloads=False, services=["cpu-boost"]):
        await _create_namespaces(run, ["boost"])
        await _split_webhooks(run, "boost")
        await install_boost(run, "boost")
        await _measure(run, ["boost"])


async def cluster_webhook(run: Run) -> None:
    """The youngest boost wins, and each of the others is ruled out only by its last term."""
    teams = [f"team-{index}" for index in range(run.size("namespaces", 1000))]
    count = run.size("boosts", 100)
    async with run.cluster(workloads=False, services=["cpu-boost"]) as sandbox:
        await _create_namespaces(run, teams)
        await _split_webhooks(run, teams[0])
        await create_all(run.kube, (_cluster_boost(index, wins=False) for index in range(1, count)))
        await run.kube.create(_cluster_boost(count, wins=True))

        def all_are_active() -> bool:
            found = (condition(each, "Active") for each in sandbox.api.list(CLUSTER_BOOST.name))
            return all(active and active["status"] == "True" for active in found)

        await until(all_are_active, 0.5)
        await _measure(run, teams)


async def _create_namespaces(run: Run, teams: Sequence[str]) -> None:
    """Each has a twin for the idle webhook, as a namespace's first pod costs the server more."""
    labelled = {team: {"team": team} for team in teams}
    labelled |= {_twin(team): {_IDLE: "true"} for team in teams}
    await create_all(run.kube, (objects.new(NAMESPACE, "", *each) for each in labelled.items()))
    await create_all(run.kube, (objects.new(_SERVICE_ACCOUNT, ns, "default") for ns in labelled))


def _twin(namespace: str) -> str:
    return f"{namespace}-{_IDLE}"


def _cluster_boost(index: int, *, wins: bool) -> Object:
    """Only the winner doubles the CPU, so each pod shows that the right boost applied."""
    policy = {
        "matchContainers": {"type": "RegexName", "value": ".*"},
        "percentageIncrease": {"value": 100 if wins else 50},
    }
    requirements = [
        {"key": "team", "operator": "Exists"},
        {"key": "team", "operator": "NotIn" if wins else "In", "values": [f"other-{index}"]},
    ]
    return objects.new(
        CLUSTER_BOOST,
        "",
        f"web-{index:04}",
        selector={"matchLabels": WEB},
        namespaceSelector={"matchExpressions": requirements},
        spec={
            "resourcePolicy": {"containerPolicies": [policy]},
            "durationPolicy": {"fixedDuration": {"unit": "Minutes", "value": 60}},
        },
    )


async def _measure(run: Run, boosted: Sequence[str]) -> None:
    """The boosted pods go to these namespaces in turn."""
    count, namespaces = run.size("pods", 500), itertools.cycle(boosted)
    await _create_pods(run, "warm", itertools.islice(namespaces, 20))
    for number in run.rounds():
        used = list(itertools.islice(namespaces, count))
        await run.quiet()
        with run.timed("both"):
            times = await _create_pods(run, f"web-{number}", used)
        for namespace in {*used, *map(_twin, used)}:
            run.sandbox.api.request("DELETE", f"/api/v1/namespaces/{namespace}/pods")
        for contender, taken in times.items():
            run.record(f"{contender}, p50 ms", percentile(taken, 0.5) * 1000)
            run.record(f"{contender}, p99 ms", percentile(taken, 0.99) * 1000)


async def _create_pods(run: Run, prefix: str, boosted: Iterable[str]) -> dict[str, list[float]]:
    """One pod for each entry of `boosted`, and as many through the idle webhook."""
    times: dict[str, list[float]] = {contender: [] for contender in _EXPECTED_CPU}
    for index, boosted_namespace in enumerate(boosted):
        for contender, expected in _EXPECTED_CPU.items():
            namespace = _twin(boosted_namespace) if contender == _IDLE else boosted_namespace
            await asyncio.sleep(_PAUSE_SECONDS)
            began = time.perf_counter()
            pod = await run.kube.create(objects.pod(namespace, f"{prefix}-{index}", WEB))
            times[contender].append(time.perf_counter() - began)
            require(cpu_request(pod) == expected, f"a pod in {namespace} has {cpu_request(pod)}")
    return times


async def _split_webhooks(run: Run, team: str) -> None:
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
    configuration["webhooks"] = [boost | _by_label("NotIn"), idle | _by_label("In")]
    sandbox.api.replace(configuration)
    probe = objects.pod(_twin(team), "probe", WEB)

    def idle_was_called() -> bool:
        sandbox.api.create(probe, dry_run=True)
        return f'name="{idle["name"]}"' in sandbox.api.request("GET", "/metrics")

    await until(idle_was_called, 0.2)


def _by_label(operator: str) -> Object:
    requirement = {"key": _IDLE, "operator": operator, "values": ["true"]}
    return {"namespaceSelector": {"matchExpressions": [requirement]}}
