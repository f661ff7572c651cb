"""Follows the pods of every simulated node, and writes what happens to them."""

import asyncio
import ipaddress
import itertools
import math
import time
import zlib
from dataclasses import dataclass, field

import msgspec

from oarlock import times
from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock.host.tasks import Tasks
from oarlock.keys import Key, Object
from oarlock.kube import ApiError, Conflict, Kube, NotFound, Resource
from oarlock.kube.client import typed
from oarlock.kube.watch import EventType
from oarlock.objects import annotations, reference_to
from oarlock.sandbox.nodes.pods import advance
from oarlock.sandbox.nodes.script import PREFIX, read_script
from oarlock.sandbox.nodes.step import Notice, Step
from oarlock.util.backoff import Backoff

# Both ranges are reserved for tests and documents, so no real host has these addresses.
HOST_IPS = {f"node-{number}": f"192.0.2.{number}" for number in (1, 2, 3)}
_POD_RANGE = ipaddress.ip_network("198.18.0.0/15")

_CONCURRENT_WRITES = 16


@dataclass
class _Pod:
    latest: Object
    ip: str
    dirty: bool = False
    busy: bool = False
    timer: asyncio.TimerHandle | None = None
    moments: dict[str, float] = field(default_factory=dict)
    notices: dict[Notice, tuple[int, str]] = field(default_factory=dict)
    """How often each was recorded, and when first."""


class Kubelet:
    """A sink for a Reflector of pods. A pod costs nothing between its changes."""

    def __init__(self, kube: Kube, tasks: Tasks) -> None:
        self._kube = kube
        self._tasks = tasks
        self._pods: dict[str, _Pod] = {}
        self._taken_ips: set[str] = set()
        self._ip_numbers = itertools.count()
        self._writing = asyncio.Semaphore(_CONCURRENT_WRITES)

    def parse(self, raw: msgspec.Raw, resource: Resource) -> Object | None:
        pod = typed(msgspec.json.decode(raw), resource)
        return pod if pod["spec"].get("nodeName") in HOST_IPS else None

    def replace(self, items: list[Object], version: str) -> None:
        for uid in self._pods.keys() - {pod["metadata"]["uid"] for pod in items}:
            self._forget(uid)
        self._taken_ips.update(pod["status"].get("podIP", "") for pod in items)
        for pod in items:
            self.update("ADDED", pod, version)

    def update(self, type_: EventType, item: Object | None, version: str) -> None:
        if item is None:
            return
        uid = item["metadata"]["uid"]
        if type_ == "DELETED":
            self._forget(uid)
            return
        item["metadata"].pop("managedFields", None)
        if uid not in self._pods:
            self._pods[uid] = _Pod(item, item["status"].get("podIP") or self._free_ip())
        self._pods[uid].latest = item
        self._wake(uid)

    def state_changed(self) -> None:
        pass

    def _free_ip(self) -> str:
        while True:
            ip = str(_POD_RANGE[next(self._ip_numbers) % (_POD_RANGE.num_addresses - 2) + 1])
            if ip not in self._taken_ips:
                self._taken_ips.add(ip)
                return ip

    def _forget(self, uid: str) -> None:
        if pod := self._pods.pop(uid, None):
            self._taken_ips.discard(pod.ip)
            pod.dirty = False
            if pod.timer:
                pod.timer.cancel()

    def _wake(self, uid: str) -> None:
        if pod := self._pods.get(uid):
            pod.dirty = True
            if not pod.busy:
                pod.busy = True
                self._tasks.spawn(self._work(pod), "pod")

    async def _work(self, pod: _Pod) -> None:
        backoff = Backoff(0.2, 10)
        try:
            while pod.dirty:
                try:
                    async with self._writing:
                        pod.dirty = False
                        await self._sync(pod)
                except (Conflict, NotFound):
                    pass  # the watch is about to bring what we lack
                except OarlockError as error:
                    log.warning(
                        "cannot update a pod", pod=str(Key.of(pod.latest)), error=describe(error)
                    )
                    pod.dirty = pod.latest["metadata"]["uid"] in self._pods
                    await asyncio.sleep(backoff.next())
        finally:
            pod.busy = False

    async def _sync(self, pod: _Pod) -> None:
        """Take one step. Its write comes back on the watch, which causes the next."""
        before = pod.latest
        after: Object = msgspec.json.decode(msgspec.json.encode(before))
        metadata = after["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        script, complaints = read_script(annotations(after))
        step = Step(time.time(), dict(pod.moments))
        advance(after, script, step, pod.ip, HOST_IPS[after["spec"]["nodeName"]])
        if step.crashed:  # in the same write, so that it happens exactly once
            del metadata["annotations"][f"{PREFIX}crash"]
        if step.gone and metadata.get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            await self._send("DELETE", path, options)
        elif after != before:
            await self._send("PUT", f"{path}/status", after)
        pod.moments = step.moments

        if pod.timer:
            pod.timer.cancel()
        if step.wake_at < math.inf:
            delay = max(0.001, step.wake_at - time.time())
            pod.timer = asyncio.get_running_loop().call_later(delay, self._wake, metadata["uid"])
        invalid = (Notice("InvalidAnnotation", complaint) for complaint in complaints)
        for notice in (*step.notices, *(n for n in invalid if n not in pod.notices)):
            await self._record(pod, notice)

    async def _send(self, method: str, path: str, body: Object) -> None:
        await self._kube.transport.request(
            method,
            path,
            body=msgspec.json.encode(body),
            headers={"Content-Type": "application/json"},
        )

    async def _record(self, pod: _Pod, notice: Notice) -> None:
        """A repeated notice raises the count of one Event, as a kubelet's does."""
        metadata, node = pod.latest["metadata"], pod.latest["spec"]["nodeName"]
        now = times.format_time(times.now())
        count, first = pod.notices.get(notice, (0, now))
        pod.notices[notice] = (count + 1, first)
        suffix = zlib.crc32(repr((metadata["uid"], notice)).encode())
        name = f"{metadata['name'][:240].rstrip('.-')}.{suffix:08x}"
        subject = {"namespace": metadata["namespace"], "fieldPath": notice.field_path}
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": metadata["namespace"]},
            "involvedObject": reference_to(pod.latest) | subject,
            "type": "Warning",
            "reason": notice.reason,
            "message": notice.message,
            "source": {"component": "kubelet", "host": node},
            "reportingComponent": "kubelet",
            "reportingInstance": node,
            "count": count + 1,
            "firstTimestamp": first,
            "lastTimestamp": now,
        }
        try:
            await self._kube.patch(Key.of(event), event, type="apply")
        except ApiError as error:
            log.warning("cannot record an event", event_name=name, error=describe(error))
