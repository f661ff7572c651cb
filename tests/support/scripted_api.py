"""A transport that plays an API server with one kind, for faults that a real one never shows."""

import asyncio
import json
from contextlib import asynccontextmanager

from oarlock.kube import Kube
from oarlock.kube.errors import from_response


def plain_404():
    return from_response(404, b"404 page not found", None)


class ScriptedApi:
    def __init__(self, kind):
        self.kube = Kube(self, "test")
        self.version = 10
        self.objects = {}
        self.served = True
        self.fault = lambda path, params: None
        """Returns the error that a request gets, if any."""
        self.lists, self.resumed_from = 0, []
        self._kind = kind
        self._group = {"name": kind.group, "versions": [self._group_version()]}
        self._lines = asyncio.Queue()

    def put(self, name, *, announce=True, **fields):
        self.objects[name] = self._stamped({"metadata": {"name": name}, **fields})
        if announce:
            self.send("MODIFIED", self.objects[name])

    def send(self, type_, obj):
        self._lines.put_nowait(json.dumps({"type": type_, "object": obj}).encode() + b"\n")

    def end_watch(self):
        """With no bookmark, as a server does that is shutting down."""
        self._lines.put_nowait(None)

    async def request(self, method, path, *, params=None, **_):
        self._refuse(path, params or {})
        group = self._kind.group
        documents = {"/apis": {"groups": [self._group] * self.served}}
        if self.served:
            base = f"/apis/{group}/v1" if group else "/api/v1"
            resource = {"kind": self._kind.name, "name": "things", "namespaced": True}
            page = {
                "metadata": {"resourceVersion": str(self.version)},
                "items": list(self.objects.values()),
            }
            documents |= {
                f"/apis/{group}": self._group,
                base: {"resources": [resource]},
                f"{base}/things": page,
            }
        if path not in documents:
            raise plain_404()
        self.lists += path.endswith("things") and params["limit"] != "1"
        return json.dumps(documents[path]).encode()

    @asynccontextmanager
    async def stream(self, path, params, headers, silence):
        self._refuse(path, params)
        if not self.served:
            raise plain_404()
        self.resumed_from.append(int(params["resourceVersion"]))
        yield self._chunks(int(params["timeoutSeconds"]))

    async def _chunks(self, seconds):
        timer = asyncio.get_running_loop().call_later(seconds, self.end_watch)
        try:
            while line := await self._lines.get():
                yield line
        finally:
            timer.cancel()

    def _refuse(self, path, params):
        if error := self.fault(path, params):
            raise error

    def _stamped(self, obj):
        self.version += 1
        obj["metadata"]["resourceVersion"] = str(self.version)
        return obj

    def _group_version(self):
        return {"groupVersion": f"{self._kind.group}/v1", "version": "v1"}
