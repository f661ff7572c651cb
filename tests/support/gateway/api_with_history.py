"""A scripted API server that keeps its past changes, and serves many watches at once."""

import asyncio
import json
from contextlib import asynccontextmanager

from oarlock.host.tasks import wait_for
from oarlock.keys import EVENT
from oarlock.kube import Expired
from tests.support.scripted_api import ScriptedApi, plain_404

_BOOKMARK_BEFORE_END_SECONDS = 2


class _Watch:
    def __init__(self, version):
        self.version = version
        self.stalled = False
        self.ended = False
        self.woken = asyncio.Event()


class ApiWithHistory(ScriptedApi):
    """As a real server does, it sends a bookmark near the end of a watch, but not for Events."""

    def __init__(self, kind):
        super().__init__(kind)
        self.watches = []
        """Those that are open."""
        self.closes_watches_at_once = False
        self.stalls_new_watches = False
        self._sends_bookmarks = kind != EVENT
        self._history = []
        self._oldest_version = 0

    def write(self, name, value, namespace="a", **metadata):
        type_ = "MODIFIED" if name in self.objects else "ADDED"
        obj = {"metadata": {"name": name, "namespace": namespace, **metadata}, "value": value}
        self.objects[name] = self._record(type_, obj)

    def delete(self, name):
        self._record("DELETED", self.objects.pop(name))

    def forget_history(self):
        """A watch from any earlier version gets 410."""
        self._history, self._oldest_version = [], self.version

    def restore_empty_backup(self, version):
        self.version, self.objects = version, {}
        self.forget_history()

    def stall_watches(self):
        """Those that are open deliver nothing more. Later ones work."""
        for watch in self.watches:
            watch.stalled = True

    def end_watches(self):
        for watch in self.watches:
            watch.ended = True
            watch.woken.set()

    @asynccontextmanager
    async def stream(self, path, params, headers, silence):
        if error := self.fault(path, params):
            raise error
        if not self.served:
            raise plain_404()
        watch = _Watch(int(params["resourceVersion"]))
        self.resumed_from.append(watch.version)
        if watch.version < self._oldest_version:
            raise Expired(410, {"message": "too old resource version"})
        watch.ended, watch.stalled = self.closes_watches_at_once, self.stalls_new_watches
        self.watches.append(watch)
        try:
            yield self._deliver(watch, int(params["timeoutSeconds"]))
        finally:
            self.watches.remove(watch)

    async def _deliver(self, watch, seconds):
        loop = asyncio.get_running_loop()
        bookmark_at = loop.time() + seconds - _BOOKMARK_BEFORE_END_SECONDS
        while not watch.ended:
            watch.woken.clear()
            unsent = [line for version, line in self._history if version > watch.version]
            if unsent and not watch.stalled:
                watch.version = self.version
                for line in unsent:
                    yield line
            elif not await wait_for(watch.woken, bookmark_at - loop.time()):
                if self._sends_bookmarks and not watch.stalled:
                    yield _line("BOOKMARK", {"metadata": {"resourceVersion": str(self.version)}})
                await asyncio.sleep(_BOOKMARK_BEFORE_END_SECONDS)
                return

    def _record(self, type_, obj):
        self.version += 1
        obj = {**obj, "metadata": {**obj["metadata"], "resourceVersion": str(self.version)}}
        self._history.append((self.version, _line(type_, obj)))
        for watch in self.watches:
            watch.woken.set()
        return obj


def _line(type_, obj):
    return json.dumps({"type": type_, "object": obj}).encode() + b"\n"
