"""Judges every state that a namespace passes through: each Route's address has a ready pod.

with AddressWatch(space) as watch:
    ...
    assert watch.finish() == []
"""

import asyncio
import json

import aiohttp

from oarlock.fields import dig
from oarlock.objects import is_terminating, is_true, labels
from oarlock.testing import eventually
from tests.support.background import Background

_GROUPS = {"pods": "/api/v1", "services": "/api/v1", "endpointslices": "/apis/discovery.k8s.io/v1"}


def _version(obj):
    return int(obj["metadata"]["resourceVersion"])


class AddressWatch(Background):
    """The kinds share one etcd, so their resourceVersions merge into one exact sequence.

    Start it before the namespace has a Route.
    """

    def __init__(self, space):
        super().__init__()
        self.selected = {}
        """After `finish`, the Revisions that each of the Routes' Services has selected, in turn."""
        self._space = space
        self._events = []
        self._watches = []
        for resource in _GROUPS:
            listed = space.api.request("GET", self._path(resource))
            self._events += [(resource, "ADDED", obj) for obj in listed["items"]]
            watch = self._watch(resource, _version(listed))
            self._watches.append(asyncio.run_coroutine_threadsafe(watch, self.loop))

    def finish(self):
        """Replay everything up to now, and return the moments at which an address had no pod."""
        for resource in _GROUPS:
            now = {
                _version(o) for o in self._space.api.request("GET", self._path(resource))["items"]
            }
            eventually(lambda now=now: now <= self._versions())
        state = {resource: {} for resource in _GROUPS}
        faults, had_endpoints, self.selected = [], set(), {}
        for resource, type_, obj in sorted(self._events, key=lambda event: _version(event[2])):
            state[resource][obj["metadata"]["name"]] = obj
            if type_ == "DELETED":
                del state[resource][obj["metadata"]["name"]]
            cause = f"{type_} {resource}/{obj['metadata']['name']} at {_version(obj)}"
            for name, service in state["services"].items():
                if "serving.knative.dev/route" not in labels(service):
                    continue
                if not self._note_selected(name, service, state["pods"].values()):
                    faults.append(f"{name} selects no ready pod after {cause}")
                if _has_ready_endpoint(name, state["endpointslices"].values()):
                    had_endpoints.add(service["metadata"]["uid"])
                elif service["metadata"]["uid"] in had_endpoints:
                    faults.append(f"{name} has no ready endpoint after {cause}")
        return faults

    def _note_selected(self, name, service, pods):
        """Whether it selects a ready pod."""
        selector, turns = service["spec"]["selector"].items(), self.selected.setdefault(name, [])
        for pod in pods:
            if (
                selector <= labels(pod).items()
                and is_true(pod, "Ready")
                and not is_terminating(pod)
            ):
                if turns[-1:] != [revision := labels(pod)["serving.knative.dev/revision"]]:
                    turns.append(revision)
                return True
        return False

    def _versions(self):
        for watch in self._watches:
            if watch.done():
                watch.result()
        return {_version(obj) for _, _, obj in list(self._events)}

    def _path(self, resource):
        return f"{_GROUPS[resource]}/namespaces/{self._space.name}/{resource}"

    async def _watch(self, resource, version):
        api = self._space.api
        headers = {"Authorization": f"Bearer {api.token}"}
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), headers=headers) as http:
            while True:  # the server may end a watch at any time
                params = {"watch": "true", "resourceVersion": version}
                url = api.server + self._path(resource)
                async with http.get(
                    url, params=params, ssl=api.tls, raise_for_status=True
                ) as reply:
                    async for line in reply.content:
                        event = json.loads(line)
                        if event["type"] == "ERROR":
                            raise RuntimeError(f"the watch of {resource} ended: {event['object']}")
                        self._events.append((resource, event["type"], event["object"]))
                        version = _version(event["object"])


def _has_ready_endpoint(service, slices):
    return any(
        dig(endpoint, "conditions", "ready")
        for one in slices
        if labels(one).get("kubernetes.io/service-name") == service
        for endpoint in one.get("endpoints") or ()
    )
