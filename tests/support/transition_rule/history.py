"""Every state that a namespace's pods and one rule set pass through, in the order etcd stored."""

import asyncio
import collections
import contextlib
import json
import secrets
import time

import aiohttp

from oarlock.testing import eventually
from oarlock_transition_rule.model.ledger import GUARD_REQUEST, Ledger, read_ledger
from oarlock_transition_rule.model.pods import is_serving, uid_of
from tests.support.background import Background
from tests.support.transition_rule.space import RESOURCES

_PAUSE_SECONDS = 0.5
_NO_ANSWER = (aiohttp.ClientError, OSError)


def _version(obj):
    return int(obj["metadata"]["resourceVersion"])


class _Expired(Exception):
    """The API server no longer has the changes that a watch needs."""


class History(Background):
    """The two kinds share one etcd, so their resourceVersions merge into one exact sequence.

    Where a restart or a compaction has lost some changes, it goes on from one state of both.
    """

    def __init__(self, space, rule_set="db", labels="tier=db"):
        super().__init__()
        self.lowest = None
        """The fewest pods that have been available and not granted at any one time."""
        self.trail = ""
        """The changes that led to `lowest`."""
        self._changes, self._names = collections.deque(maxlen=30), {}
        self._space, self._rule_set, self._labels = space, rule_set, labels
        self._serving, self._granted = set(), set()
        self._promised = {}
        """Until when an eviction has each pod's slot, whatever the ledger says later."""
        self._reached, self._unapplied = {}, []
        group, plural = RESOURCES[space.kind]
        self._sources = {
            "pods": ("/api/v1", {"labelSelector": labels}),
            plural: (f"/apis/{group}/v1alpha1", {"fieldSelector": f"metadata.name={rule_set}"}),
        }
        self.run(self._list())
        self._following = asyncio.run_coroutine_threadsafe(self._follow(), self.loop)

    def advance(self):
        """Replay as far as both watches have got, and return `lowest`."""
        assert not self._following.done(), f"the history ended: {self._following.exception()!r}"
        return self.call(self._replay)

    def finish(self):
        """Replay everything up to now, and return `lowest`."""
        stamp = {"metadata": {"annotations": {"example.test/stamp": secrets.token_hex(4)}}}
        now = _version(self._space.patch(self._space.kind, self._rule_set, stamp))
        self._space.patch("Pod", eventually(lambda: self._space.available(self._labels))[0], stamp)
        eventually(lambda: min(self._reached.values()) >= now)
        return self.advance()

    @contextlib.asynccontextmanager
    async def _get(self, resource, **params):
        api, (group, selectors) = self._space.api, self._sources[resource]
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), read_bufsize=1 << 21) as session,
            session.get(
                f"{api.server}{group}/namespaces/{self._space.name}/{resource}",
                params=selectors | params,
                ssl=api.tls,
                headers={"Authorization": f"Bearer {api.token}"},
            ) as response,
        ):
            if response.status == 410:
                raise _Expired
            response.raise_for_status()
            yield response

    async def _list(self):
        lists, exact = {}, {}
        for resource in self._sources:
            async with self._get(resource, **exact) as response:
                lists[resource] = await response.json()
            exact = {"resourceVersion": _version(lists["pods"]), "resourceVersionMatch": "Exact"}
        self._replay()
        self._unapplied, self._serving = [], set()
        for resource, listed in lists.items():
            self._reached[resource] = exact["resourceVersion"]
            for obj in listed["items"]:
                self._apply(resource, "ADDED", obj)
        self._measure()

    async def _follow(self):
        while True:
            with contextlib.suppress(_Expired):
                watches = [asyncio.create_task(self._watch(each)) for each in self._sources]
                try:
                    await asyncio.gather(*watches)
                finally:
                    for watch in watches:
                        watch.cancel()
            while True:
                with contextlib.suppress(_Expired, *_NO_ANSWER):
                    await self._list()
                    break
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _watch(self, resource):
        while True:
            start = {"resourceVersion": self._reached[resource], "allowWatchBookmarks": "true"}
            with contextlib.suppress(*_NO_ANSWER):
                async with self._get(resource, watch="true", **start) as response:
                    async for line in response.content:
                        if line.endswith(b"\n"):
                            self._take(resource, json.loads(line))
            await asyncio.sleep(_PAUSE_SECONDS)

    def _take(self, resource, event):
        type_, obj = event["type"], event["object"]
        if type_ != "ERROR":
            self._reached[resource] = version = _version(obj)
            if type_ != "BOOKMARK":
                self._unapplied.append((version, resource, type_, obj))
        elif obj["code"] == 410:
            raise _Expired

    def _replay(self):
        self._unapplied.sort(key=lambda event: -event[0])
        while self._unapplied and self._unapplied[-1][0] <= min(self._reached.values()):
            self._apply(*self._unapplied.pop()[1:])
            self._measure()
        return self.lowest

    def _apply(self, resource, type_, obj):
        self._names[uid_of(obj)] = f"{obj['metadata']['name']}/{uid_of(obj)[:4]}"
        if resource != "pods":
            entries = (read_ledger(obj) or Ledger()).entries
            self._granted = {entry.uid for entry in entries if entry.slot_since}
            self._promised |= {
                e.uid: e.requests.get(GUARD_REQUEST, 0) for e in entries if e.slot_since
            }
        elif type_ != "DELETED" and is_serving(obj):
            self._serving.add(uid_of(obj))
        else:
            self._serving.discard(uid_of(obj))

    def _measure(self):
        self._promised = {uid: end for uid, end in self._promised.items() if end > time.time()}
        holders = self._granted | (self._promised.keys() & self._serving)
        up = len(self._serving - holders)
        granted, serving = (
            " ".join(sorted(self._names.get(uid, uid) for uid in uids))
            for uids in (holders, self._serving)
        )
        if (state := f"granted: {granted}; available: {serving}") not in list(self._changes)[-1:]:
            self._changes.append(state)
        if self.lowest is None or up < self.lowest:
            self.lowest, self.trail = up, "\n".join(self._changes)
