"""Every state that a namespace's pods and one rule set pass through, in the order etcd stored."""

import asyncio
import collections
import json
import secrets

import aiohttp

from oarlock.testing import eventually
from oarlock_transition_rule.census import is_serving, uid_of
from oarlock_transition_rule.ledger import Ledger, read_ledger
from tests.faults.background import Background
from tests.integration.transition_rule.helpers import KIND


def _version(obj):
    return int(obj["metadata"]["resourceVersion"])


class History(Background):
    """The two kinds share one etcd, so their resourceVersions merge into one exact sequence."""

    def __init__(self, space, rule_set="db", labels="tier=db"):
        super().__init__()
        self.lowest = None
        """The fewest pods that have been available and not granted at any one time."""
        self.trail = ""
        """The changes that led to `lowest`."""
        self._changes, self._names = collections.deque(maxlen=30), {}
        self._space, self._rule_set, self._labels = space, rule_set, labels
        self._serving, self._granted = set(), set()
        self._reached, self._unapplied, self._watches = {}, [], []
        self._follow("/api/v1", "pods", {"labelSelector": labels})
        named = {"fieldSelector": f"metadata.name={rule_set}"}
        self._follow("/apis/apps.kusionstack.io/v1alpha1", "podtransitionrules", named)
        self._measure()

    def advance(self):
        """Replay as far as both watches have got, and return `lowest`."""
        for watch in self._watches:
            assert not watch.done(), f"a watch has ended: {watch.exception()}"
        return self.call(self._replay)

    def finish(self):
        """Replay everything up to now, and return `lowest`."""
        stamp = {"metadata": {"annotations": {"example.test/stamp": secrets.token_hex(4)}}}
        now = _version(self._space.patch(KIND, self._rule_set, stamp))
        self._space.patch("Pod", eventually(lambda: self._space.available(self._labels))[0], stamp)
        eventually(lambda: min(self._reached.values()) >= now)
        return self.advance()

    def _follow(self, group, resource, params):
        path = f"{group}/namespaces/{self._space.name}/{resource}"
        listed = self._space.api.request("GET", path, params=params)
        for obj in listed["items"]:
            self._apply(resource, "ADDED", obj)
        self._reached[resource] = start = _version(listed)
        watch = self._watch(resource, path, params | {"watch": "true", "resourceVersion": start})
        self._watches.append(asyncio.run_coroutine_threadsafe(watch, self.loop))

    async def _watch(self, resource, path, params):
        api = self._space.api
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), read_bufsize=1 << 21) as session,
            session.get(
                api.server + path,
                params=params,
                ssl=api.tls,
                headers={"Authorization": f"Bearer {api.token}"},
            ) as response,
        ):
            async for line in response.content:
                event = json.loads(line)
                self._reached[resource] = version = _version(event["object"])
                self._unapplied.append((version, resource, event["type"], event["object"]))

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
            self._granted = {entry.uid for entry in entries if entry.held}
        elif type_ != "DELETED" and is_serving(obj):
            self._serving.add(uid_of(obj))
        else:
            self._serving.discard(uid_of(obj))

    def _measure(self):
        up = len(self._serving - self._granted)
        granted, serving = (
            " ".join(sorted(self._names.get(uid, uid) for uid in uids))
            for uids in (self._granted, self._serving)
        )
        if (state := f"granted: {granted}; available: {serving}") not in list(self._changes)[-1:]:
            self._changes.append(state)
        if self.lowest is None or up < self.lowest:
            self.lowest, self.trail = up, "\n".join(self._changes)
