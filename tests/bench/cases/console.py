"""How long each page of the console takes in a large cluster with a long history, and its size."""

import signal
import time
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp

from oarlock.keys import Object
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.observer_pb2_grpc import ObserverServiceStub
from oarlock_cli.client.kinds import NODE, POD_TRANSITION_RULE
from oarlock_cli.console import routes
from oarlock_cli.console.addresses import object_url, url
from tests.bench import objects
from tests.bench.cases import story
from tests.bench.load import create_all
from tests.bench.run import WORKLOAD_PROCESSES, Run, require, until
from tests.bench.usage import resident_mib
from tests.support.cli.user import User
from tests.support.console.process import Console

_LARGE = "large"
_FIRST_POD, _FIRST_NODE = "app-0-000000", "worker-0"
_ZONES = 3
_PARTLY_FAILED = ("got no answer", "No connection", "is not running", "The request failed")
_STILL_ASKING = "the answer is on its way"


class Page(NamedTuple):
    address: str
    shows: str
    """Words that only a page that has done its work has."""


async def console(run: Run) -> None:
    pods, nodes = run.size("pods", 10_000, 10), run.size("nodes", 1000)
    records = run.size("records", 1_000_000, story.STORY_RECORDS)
    database = run.plan.directory / "large.db"
    story.fill(database, records)
    settings = {"observer": {"retention-size": "8Gi", "database": database}}
    async with run.cluster(workloads=True, examples=True, settings=settings) as sandbox:
        sandbox.kubectl("wait", "--for=condition=Ready", "ksvc/hello", "-ndemo", "--timeout=2m")
        sandbox.stop(*WORKLOAD_PROCESSES, how=signal.SIGKILL)
        await _populate(run, pods, nodes)
        pages = _pages(run, pods)
        paths = {urlsplit(page.address).path for page in pages.values()}
        require(paths == routes.PAGES.keys(), f"not timed: {routes.PAGES.keys() - paths}")
        for _ in run.rounds():
            await _visit_all(run, pages)


async def _populate(run: Run, pods: int, nodes: int) -> None:
    """All the pods are in one namespace and under one budget, which is the costliest."""
    run.sandbox.cluster.create_namespace(_LARGE)
    await create_all(run.kube, map(_node, range(nodes)))
    await create_all(run.kube, _pods(pods, nodes))
    rules = [{"name": "budget", "availablePolicy": {"maxUnavailableValue": "10%"}}]
    spec = {"selector": {"matchLabels": {"tier": "web"}}, "rules": rules}
    await run.kube.create(objects.new(POD_TRANSITION_RULE, _LARGE, "web", spec=spec))
    last = objects.pod(_LARGE, "last", {})
    await run.kube.create(last)
    observer = run.sandbox.stub("observer", ObserverServiceStub)
    await until(lambda: observer.Query(pb.QueryRequest(name="last")).records, 0.5)


def _node(number: int) -> Object:
    zone = {"topology.kubernetes.io/zone": f"zone-{number % _ZONES + 1}"}
    return objects.new(NODE, "", f"worker-{number}", zone)


def _pods(count: int, nodes: int) -> Iterator[Object]:
    for number in range(count):
        pod = objects.large_pod(_LARGE, number)
        pod["spec"]["nodeName"] = f"worker-{number % nodes}"
        yield pod


def _pages(run: Run, pods: int) -> dict[str, Page]:
    run_of_hello = run.sandbox.inspect("revision", "demo/Service.serving.knative.dev/hello").runs[0]
    hello = {"namespace": "demo", "name": "hello"}
    past = {"namespace": story.NAMESPACE, "from": "12h"}
    workload = {"kind": "Deployment.apps", "name": story.NAME}
    return {
        "overview": Page("/", "transition-rule"),
        "search": Page(url("/search", q="app-0"), _FIRST_POD),
        "object: pod": Page(object_url("Pod", _LARGE, _FIRST_POD), _FIRST_NODE),
        "object: node": Page(object_url(NODE, "", _FIRST_NODE), _FIRST_NODE),
        "object: rule set": Page(object_url(POD_TRANSITION_RULE, _LARGE, "web"), "transition-rule"),
        "trace": Page(url("/trace", id=run_of_hello.result.trace_id), "revision"),
        "history: start": Page("/history", _LARGE),
        "history: living pods": Page(url("/history", namespace=_LARGE), f"{pods + 1:,} pods"),
        "history: namespace": Page(url("/history", past), "Terminating, then Deleted"),
        "history: warnings": Page(url("/history", past, warnings=1), "No pod matches"),
        "history: by name": Page(url("/history", past, q=story.NAME), "50 pods"),
        "history: workload": Page(url("/history", past, **workload), "new pods became ready"),
        "history: node": Page(url("/history", kind=NODE, name=_FIRST_NODE), _FIRST_POD),
        "drains": Page("/drains", "zone-1"),
        "drains: plan": Page(url("/drains/plan", node=_FIRST_NODE), _FIRST_NODE),
        "releases": Page("/releases", "hello"),
        "releases: service": Page(url("/releases/service", hello), "hello-00001"),
        "boosts": Page("/boosts", "demo"),
        "plan": Page("/plan", "<textarea"),
    }


async def _visit_all(run: Run, pages: dict[str, Page]) -> None:
    """In a new console, so that no first load profits from an earlier round."""
    jar = aiohttp.CookieJar(unsafe=True)  # for a cookie of an IP address
    with Console(User.of(run.sandbox)) as ui:
        async with aiohttp.ClientSession(cookie_jar=jar) as browser:
            await browser.get(ui.address, allow_redirects=False)
            for name, page in pages.items():
                await _visit(run, browser, ui.origin, name, page)
        run.record("oarlock ui, peak MiB", resident_mib(ui.process.pid, peak=True))
    run.record("observer, peak MiB", run.resident_mib("observer", peak=True))


async def _visit(
    run: Run, browser: aiohttp.ClientSession, origin: str, name: str, page: Page
) -> None:
    async def load() -> str:
        async with browser.get(origin + page.address) as response:
            html = await response.text()
        _require_whole(run, name, page, response.status, html)
        return html

    await run.quiet()
    began = time.perf_counter()
    html = await load()
    took = time.perf_counter() - began
    run.record(f"{name}, first ms", took * 1000)
    while _STILL_ASKING in html:
        html, took = await load(), time.perf_counter() - began
    run.record(f"{name}, complete ms", took * 1000)
    began = time.perf_counter()
    html = await load()
    run.record(f"{name}, refresh ms", (time.perf_counter() - began) * 1000)
    run.record(f"{name}, KiB", len(html.encode()) / 1024)


def _require_whole(run: Run, name: str, page: Page, status: int, html: str) -> None:
    (run.plan.directory / "last-page.html").write_text(html)
    require(status == 200, f"the page {name!r} was answered with {status}")
    require(page.shows in html, f"the page {name!r} lacks {page.shows!r}")
    for words in _PARTLY_FAILED:
        require(words not in html, f"the page {name!r} says {words!r}")
