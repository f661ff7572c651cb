"""Whether ten times the objects cost the three busiest controllers ten times the time."""

import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec

from oarlock.fields import dig
from oarlock.keys import ENDPOINT_SLICE, POD, Key, Kind, Object
from oarlock.objects import annotations, labels
from tests.bench import objects
from tests.bench.load import create_all, witness
from tests.bench.run import Run, require, until

REVISION = Kind("Revision", "serving.knative.dev", "v1")
KNATIVE_SERVICE = Kind("Service", "serving.knative.dev", "v1")
BOOST = Kind("StartupCPUBoost", "autoscaling.x-k8s.io", "v1alpha1")
RULE_SET = Kind("PodTransitionRule", "apps.kusionstack.io", "v1alpha1")

BOOSTED = "autoscaling.x-k8s.io/startup-cpu-boost"
WEB = {"app": "web"}

_IN_PRE_CHECK = {"pre-check.podopslifecycle.kusionstack.io/bench": "true"}
_VERDICT = "detail.podtransitionrule.kusionstack.io/web"

Clock = Callable[[], contextlib.AbstractAsyncContextManager[None]]
"""Times its block."""
Trial = Callable[[Run, str, int, Clock], Awaitable[None]]
"""Takes a fresh namespace and a count, and raises unless the work was done."""


async def revisions(run: Run) -> None:
    await _compare(run, "revision", _ready_revisions, run.size("objects", 500, 10))


async def services(run: Run) -> None:
    await _compare(run, "revision", _ready_services, run.size("objects", 200, 10))


async def boosts(run: Run) -> None:
    await _compare(run, "cpu-boost", _revert_pods, run.size("objects", 1000, 100))


async def rules(run: Run) -> None:
    await _compare(run, "transition-rule", _judge_pods, run.size("objects", 1000, 100))


async def _compare(run: Run, service: str, trial: Trial, large: int) -> None:
    @contextlib.asynccontextmanager
    async def clock() -> AsyncIterator[None]:
        await run.quiet()
        since, before = time.time(), reconciles()
        with run.timed(size) as lap:
            yield
        await run.quiet()
        requests = run.sandbox.audit.requests(since)
        ours = sum(request.account.startswith("oarlock-") for request in requests)
        figures.update({"s": lap.seconds, "requests/object": ours / count})
        figures["reconciles/object"] = (reconciles() - before) / count

    def reconciles() -> int:
        return run.sandbox.status(service).counters["reconciles"]

    figures: dict[str, float] = {}
    async with run.cluster(workloads=True, services=[service]) as sandbox:
        size, count = "warm", 10
        await trial(run, sandbox.create_namespace(size), count, clock)
        for _, (size, count) in run.turns([("small", large // 10), ("large", large)]):
            await trial(run, sandbox.create_namespace(size), count, clock)
            for unit, value in figures.items():
                run.record(f"{size}, {unit}", value)


async def _ready_revisions(run: Run, namespace: str, count: int, clock: Clock) -> None:
    spec = {"containers": [objects.container()]}
    wanted = (objects.new(REVISION, namespace, f"web-{n}", spec=spec) for n in range(count))
    async with witness(run.kube, REVISION, namespace, _is_ready) as ready, clock():
        await create_all(run.kube, wanted)
        await ready.sees(count)
    running = sum(map(_is_ready, await run.kube.list(POD, namespace)))
    require(running == count, f"{count} Ready Revisions have {running} ready pods")


async def _ready_services(run: Run, namespace: str, count: int, clock: Clock) -> None:
    spec = {"template": {"spec": {"containers": [objects.container()]}}}
    names = [f"web-{n}" for n in range(count)]
    wanted = (objects.new(KNATIVE_SERVICE, namespace, name, spec=spec) for name in names)
    async with witness(run.kube, KNATIVE_SERVICE, namespace, _is_ready) as ready, clock():
        await create_all(run.kube, wanted)
        await ready.sees(count)
    serving = {
        labels(each)["kubernetes.io/service-name"]
        for each in await run.kube.list(ENDPOINT_SLICE, namespace)
        if any(endpoint["conditions"]["ready"] for endpoint in each.get("endpoints") or ())
    }
    require(serving.issuperset(names), "the address of a Ready Service has no ready pod")


async def _revert_pods(run: Run, namespace: str, count: int, clock: Clock) -> None:
    """Every boost ends at once, when its duration is cut short."""
    boost = await install_boost(run, namespace)
    pods = await ready_pods(run, namespace, [WEB] * count)
    require(all(cpu_request(pod) == "200m" for pod in pods), "not every pod was boosted")

    def is_reverted(pod: Object) -> bool:
        applied = dig(pod["status"]["containerStatuses"][0], "resources", "requests", "cpu")
        return BOOSTED not in labels(pod) and cpu_request(pod) == applied == "100m"

    duration = {"podCondition": {"type": "Ready", "status": "True"}}
    async with witness(run.kube, POD, namespace, is_reverted) as reverted, clock():
        await run.kube.patch(Key.of(boost), {"spec": {"durationPolicy": duration}})
        await reverted.sees(count)


async def _judge_pods(run: Run, namespace: str, count: int, clock: Clock) -> None:
    """Every pod waits in a stage. Half are busy, and the budget lets a tenth of all go ahead."""
    busy = ({"busy": "true"} if n % 2 else {} for n in range(count))
    await ready_pods(run, namespace, [WEB | _IN_PRE_CHECK | extra for extra in busy])
    idle = {"matchExpressions": [{"key": "busy", "operator": "DoesNotExist"}]}
    spec = {
        "selector": {"matchLabels": WEB},
        "rules": [
            {"name": "idle", "labelCheck": {"requires": idle}},
            {"name": "budget", "availablePolicy": {"maxUnavailableValue": count // 10}},
        ],
    }
    async with witness(run.kube, POD, namespace, _verdict, metadata_only=True) as judged, clock():
        await run.kube.create(objects.new(RULE_SET, namespace, "web", spec=spec))
        await judged.sees(count)
    passed = [pod for pod in await run.kube.list(POD, namespace) if _verdict(pod)["passed"]]
    require(len(passed) == count // 10, f"{len(passed)} of {count} pods passed, not a tenth")
    require(not any("busy" in labels(pod) for pod in passed), "a busy pod passed")


async def install_boost(run: Run, namespace: str) -> Object:
    """Doubles CPU for an hour. Returns once the webhook applies it."""
    policy = {
        "matchContainers": {"type": "RegexName", "value": ".*"},
        "percentageIncrease": {"value": 100},
    }
    spec = {
        "resourcePolicy": {"containerPolicies": [policy]},
        "durationPolicy": {"fixedDuration": {"unit": "Minutes", "value": 60}},
    }
    boost = objects.new(BOOST, namespace, "web", selector={"matchLabels": WEB}, spec=spec)
    await run.kube.create(boost)
    probe = objects.pod(namespace, "probe", WEB)
    await until(lambda: BOOSTED in labels(run.sandbox.api.create(probe, dry_run=True)))
    return boost


def cpu_request(pod: Object) -> str:
    return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]


async def ready_pods(run: Run, namespace: str, labelled: list[Object]) -> list[Object]:
    pods = (
        objects.pod(namespace, f"web-{n}", each, f"node-{n % 3 + 1}")
        for n, each in enumerate(labelled)
    )
    async with witness(run.kube, POD, namespace, _is_ready) as ready:
        await create_all(run.kube, pods)
        await ready.sees(len(labelled))
    return await run.kube.list(POD, namespace)


def _is_ready(obj: Object) -> bool:
    conditions = dig(obj, "status", "conditions", default=())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _verdict(pod: Object) -> Object:
    return msgspec.json.decode(annotations(pod).get(_VERDICT, "{}"))
