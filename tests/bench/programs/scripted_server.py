"""An API server with as many pods as a real one could not hold here: `ADDRESS TLS_DIR PODS`.

It serves what a gateway with one reader needs: the pods, their namespaces, a ConfigMap for each
app, and a Lease. The benchmark drives it through the paths under /script.
"""

import asyncio
import contextlib
import itertools
import ssl
import sys
import time
from collections.abc import Sequence
from functools import partial

import msgspec
import uvloop
from aiohttp import web

from oarlock.keys import Object
from tests.bench.programs.scripted_pods import PODS_PER_APP, Change, Pods, app_name, namespace_of

_LEASES = "/apis/coordination.k8s.io/v1"
_BOOKMARK_SECONDS = 5


class Report(msgspec.Struct):
    """What happened since the last report. Times are by `time.monotonic()`."""

    changes: list[Change] = []
    late_seconds: float = 0
    """The most by which a change was made after it was due."""
    pods_listed: int = 0
    bytes_listed: int = 0
    renewals: list[float] = []
    unscripted: list[str] = []
    """Requests that this server has no answer to."""


class Server:
    def __init__(self, pods: Pods) -> None:
        self._pods = pods
        self._report = Report()
        self._snapshots: dict[int, dict[int, int]] = {}
        """By the version of a list in progress, the versions of its pods."""
        self._lease: Object | None = None
        self._changing: asyncio.Task[None] | None = None
        self._news = asyncio.Event()
        self._withholding = False
        self._oldest = 0
        """A watch of pods from before this version has expired."""
        self._resumed = asyncio.Event()

    def app(self) -> web.Application:
        app, apps = web.Application(), range(self._pods.count // PODS_PER_APP)
        leases = f"{_LEASES}/namespaces/{{namespace}}/leases"
        app.add_routes(
            [
                *(web.get(path, _discover) for path in _DOCUMENTS),
                web.get("/api/v1/pods", self._get_pods),
                web.get("/api/v1/namespaces", partial(self._get_fixed, _namespaces(apps))),
                web.get("/api/v1/configmaps", partial(self._get_fixed, _roots(apps))),
                web.get("/api/v1/namespaces/{namespace}/configmaps", partial(self._get_fixed, [])),
                web.get(leases + "/{name}", self._get_lease),
                web.put(leases + "/{name}", self._put_lease),
                web.post(leases, self._put_lease),
                web.post("/script/start", self._start),
                web.post("/script/expire", self._expire),
                web.post("/script/stop", self._stop),
                web.route("*", "/{path:.*}", self._unscripted),
            ]
        )
        return app

    async def _start(self, request: web.Request) -> web.Response:
        """Change `rate` pods a second, evenly spaced."""
        self._changing = asyncio.create_task(self._keep_changing(float(request.query["rate"])))
        return web.Response()

    async def _expire(self, request: web.Request) -> web.Response:
        """Withhold changes for `seconds`, and then send 410. Answers once pods are watched anew."""
        self._withholding = True
        await asyncio.sleep(float(request.query["seconds"]))
        self._oldest, self._withholding = self._pods.version, False
        self._resumed.clear()
        self._announce()
        await self._resumed.wait()
        return web.Response()

    async def _stop(self, _: web.Request) -> web.Response:
        if self._changing:
            self._changing.cancel()
        report, self._report = self._report, Report()
        return _json(report)

    async def _keep_changing(self, rate: float) -> None:
        began = time.monotonic()
        for number in itertools.count():
            due = began + number / rate
            await asyncio.sleep(due - time.monotonic())
            self._pods.change(due)
            self._report.changes.append(self._pods.changes[-1])
            self._report.late_seconds = max(self._report.late_seconds, time.monotonic() - due)
            self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    async def _get_pods(self, request: web.Request) -> web.StreamResponse:
        if "watch" in request.query:
            return await self._watch(request, pods=True)
        version, numbers, token = self._next_page(request, self._pods.count)
        if version not in self._snapshots:
            self._snapshots[version] = dict(self._pods.versions)
        items = self._pods.items(numbers, self._snapshots[version])
        if request.query.get("limit") != "1":  # which only asks for the version
            self._report.pods_listed += len(numbers)
            self._report.bytes_listed += len(items)
        return _list(version, items, token)

    async def _get_fixed(self, items: Sequence[bytes], request: web.Request) -> web.StreamResponse:
        if "watch" in request.query:
            return await self._watch(request, pods=False)
        version, numbers, token = self._next_page(request, len(items))
        return _list(version, b",".join(items[number] for number in numbers), token)

    def _next_page(self, request: web.Request, count: int) -> tuple[int, range, str]:
        """The list's version, the numbers of this page's objects, and the next page's token."""
        token = request.query.get("continue") or f"{self._pods.version}-0"
        version, start = map(int, token.split("-"))
        end = min(count, start + int(request.query.get("limit", count)))
        return version, range(start, end), f"{version}-{end}" if end < count else ""

    async def _watch(self, request: web.Request, *, pods: bool) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        with contextlib.suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                if pods:
                    await self._send_changes(response, int(request.query["resourceVersion"]))
                else:
                    await self._send_bookmarks(response)
        return response

    async def _send_changes(self, response: web.StreamResponse, version: int) -> None:
        """Each in a write of its own, as a real server does, which costs the reader most."""
        if version >= self._oldest:
            self._resumed.set()
        while version >= self._oldest:
            changes = [] if self._withholding else self._pods.changes_after(version)
            for change in changes:
                await response.write(self._pods.event(change))
                version = change.version
            if not changes:
                try:
                    async with asyncio.timeout(_BOOKMARK_SECONDS):
                        await self._news.wait()
                except TimeoutError:
                    await response.write(_bookmark(version))
        await response.write(_line("ERROR", _status(410, "Expired", "too old resource version")))

    async def _send_bookmarks(self, response: web.StreamResponse) -> None:
        while True:
            await asyncio.sleep(_BOOKMARK_SECONDS)
            await response.write(_bookmark(self._pods.version))

    async def _get_lease(self, _: web.Request) -> web.Response:
        return _json(self._lease) if self._lease else _not_found()

    async def _put_lease(self, request: web.Request) -> web.Response:
        self._lease = lease = msgspec.json.decode(await request.read())
        version = int(lease["metadata"].get("resourceVersion", 0))
        lease["metadata"]["resourceVersion"] = str(version + 1)
        self._report.renewals.append(time.monotonic())
        return _json(lease)

    async def _unscripted(self, request: web.Request) -> web.Response:
        self._report.unscripted.append(f"{request.method} {request.path}")
        return _not_found()


def _resources(**kinds: str) -> Object:
    verbs = ["get", "list", "watch", "create", "update"]
    resources = [
        {"name": name, "kind": kind, "namespaced": kind != "Namespace", "verbs": verbs}
        for name, kind in kinds.items()
    ]
    return {"resources": resources}


_COORDINATION = {
    "name": "coordination.k8s.io",
    "versions": [{"groupVersion": "coordination.k8s.io/v1", "version": "v1"}],
}
_DOCUMENTS = {
    "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.0"},
    "/api/v1": _resources(pods="Pod", configmaps="ConfigMap", namespaces="Namespace"),
    "/apis": {"groups": [_COORDINATION]},
    "/apis/coordination.k8s.io": _COORDINATION,
    _LEASES: _resources(leases="Lease"),
}


async def _discover(request: web.Request) -> web.Response:
    return _json(_DOCUMENTS[request.path])


def _namespaces(apps: range) -> list[bytes]:
    return [_item(name) for name in sorted({namespace_of(app) for app in apps})]


def _roots(apps: range) -> list[bytes]:
    labels = {"reader": ""}
    return [_item(app_name(app), namespace=namespace_of(app), labels=labels) for app in apps]


def _item(name: str, **metadata: object) -> bytes:
    identity = {"name": name, "uid": f"uid-{name}", "resourceVersion": "1"}
    return msgspec.json.encode({"metadata": identity | metadata})


def _list(version: int, items: bytes, token: str) -> web.Response:
    metadata = msgspec.json.encode({"resourceVersion": str(version), "continue": token})
    body = b'{"metadata":%b,"items":[%b]}' % (metadata, items)
    return web.Response(body=body, content_type="application/json")


def _bookmark(version: int) -> bytes:
    return _line("BOOKMARK", {"metadata": {"resourceVersion": str(version)}})


def _line(type_: str, obj: Object) -> bytes:
    return msgspec.json.encode({"type": type_, "object": obj}) + b"\n"


def _status(code: int, reason: str, message: str) -> Object:
    head = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
    return head | {"code": code, "reason": reason, "message": message}


def _not_found() -> web.Response:
    return _json(_status(404, "NotFound", "not found"), 404)


def _json(document: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(document)
    return web.Response(body=body, status=status, content_type="application/json")


if __name__ == "__main__":
    address, directory, count = sys.argv[1:]
    host, _, port = address.rpartition(":")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(f"{directory}/tls.crt", f"{directory}/tls.key")
    web.run_app(
        Server(Pods(int(count))).app(),
        host=host,
        port=int(port),
        ssl_context=tls,
        access_log=None,
        print=lambda _: print("listening", flush=True),
        loop=uvloop.new_event_loop(),
    )
