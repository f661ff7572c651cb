"""Whether a plan of ten times the manifests takes ten times as long."""

from pathlib import Path

import yaml

from oarlock.keys import Object
from tests.bench import objects
from tests.bench.cases.growth import KNATIVE_SERVICE
from tests.bench.run import Run, require
from tests.support.cli.user import User
from tests.support.forecast import rpc

_LABEL = "resourcetemplate.karmada.io/retain-replicas"


async def plans(run: Run) -> None:
    large = run.size("objects", 200, 10)
    async with run.cluster(workloads=True) as sandbox:
        namespace = sandbox.create_namespace("plan")
        wanted = {"small": _services(namespace, large // 10), "large": _services(namespace, large)}
        for size, services in wanted.items():
            _file(run, size).write_text(yaml.safe_dump_all(services))
        rpc.plan(sandbox, namespace, *wanted["small"])  # so that no timed plan is the first
        for _, size in run.turns(list(wanted)):
            await run.quiet()
            _ask(run, size, namespace, wanted[size])
            await run.quiet()
            _run_command(run, size, len(wanted[size]))
        require(not await run.kube.list(KNATIVE_SERVICE, namespace), "a plan made its objects")


def _services(namespace: str, count: int) -> list[Object]:
    metadata = {"annotations": {"autoscaling.knative.dev/max-scale": "3"}}
    spec = {"template": {"metadata": metadata, "spec": {"containers": [objects.container()]}}}
    return [objects.new(KNATIVE_SERVICE, namespace, f"web-{n}", spec=spec) for n in range(count)]


def _file(run: Run, size: str) -> Path:
    return run.plan.directory / f"{size}.yaml"


def _ask(run: Run, size: str, namespace: str, services: list[Object]) -> None:
    with run.timed(size) as lap:
        planned = rpc.plan(run.sandbox, namespace, *services)
    marked = sum(_LABEL in obj["metadata"].get("labels", ()) for obj in planned.written.values())
    require(marked == len(services), f"{len(services)} Services have {marked} marked Deployments")
    run.record(f"{size}, RPC s", lap.seconds)
    run.record(f"{size}, reconciles/object", planned.end.runs / len(services))


def _run_command(run: Run, size: str, count: int) -> None:
    with run.timed(f"{size} command") as lap:
        result = User.of(run.sandbox).run("plan", "-f", _file(run, size))
    require(result.returncode == 0, f"the command failed: {result.stderr}")
    marked = result.stdout.count(_LABEL)
    require(marked >= count, f"the command shows {marked} of {count} labels")
    run.record(f"{size}, command s", lap.seconds)
