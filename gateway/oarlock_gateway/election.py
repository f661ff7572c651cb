"""Electing one dispatcher by Lease."""

import asyncio
import math
import socket
import uuid
from collections.abc import Callable

from oarlock import times
from oarlock.errors import OarlockError, describe
from oarlock.host.installation import LEADER_ADDRESS_ANNOTATION
from oarlock.host.liveness import Health
from oarlock.host.logs import log
from oarlock.keys import Key, Kind, Object
from oarlock.kube import Conflict, Kube, NotFound
from oarlock.kube.errors import is_refusal
from oarlock.objects import annotations, merge
from oarlock_gateway.settings import GatewaySettings

LEASE = Kind("Lease", "coordination.k8s.io", "v1")

_STANDBY_POLL_SECONDS = 1.0
_RELEASE_TRIES = 3


class Elector:
    """Never compares a Lease's times with the local clock: a holder has expired once its record
    has been unchanged for a whole duration, as measured here.
    """

    def __init__(self, kube: Kube, settings: GatewaySettings, changed: Callable[[], None]) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self.address = settings.advertise_address or settings.address
        self.leading = False
        self.problem = ""
        self._kube = kube
        self._changed = changed
        self._key = Key(settings.system_namespace, LEASE, settings.lease_name)
        self._duration = settings.lease_duration.total_seconds()
        self._renew_deadline = self._duration * 2 / 3
        self._request_seconds = max(self._renew_deadline / 2, 1)
        self._loop = asyncio.get_running_loop()
        self._lease: Object | None = None
        self._must_reread = True
        self._lease_changed_at = 0.0
        self._expiry: asyncio.TimerHandle | None = None

    @property
    def leader(self) -> str:
        return str(self._spec.get("holderIdentity") or "")

    @property
    def leader_address(self) -> str:
        return annotations(self._lease).get(LEADER_ADDRESS_ANNOTATION, "") if self.leader else ""

    async def run(self) -> None:
        period = self._duration * 2 / 15  # client-go's ratio: 2 s for a Lease of 15 s
        health = Health("the election by Lease")
        while True:
            try:
                await self._try_to_hold()
                self.problem = ""
                health.worked()
            except OarlockError as error:
                # A 404 for a Lease that we never saw is about its namespace.
                if isinstance(error, Conflict) or (isinstance(error, NotFound) and self._lease):
                    self._must_reread = True  # somebody else wrote the Lease: look again
                else:
                    self.problem = describe(error)
                    health.failed(error, stuck=is_refusal(error))
            await asyncio.sleep(period if self.leading else min(period, _STANDBY_POLL_SECONDS))

    async def release(self) -> None:
        """Let a standby take over at once. Call it once `run` and all work have stopped."""
        self._set_leading(False)
        vacant = {"spec": {"holderIdentity": "", "leaseDurationSeconds": 1}}
        for _ in range(_RELEASE_TRIES):
            try:
                self._observe(await self._kube.get(self._key, seconds=self._request_seconds))
                if self.leader == self.identity:
                    await self._kube.replace(
                        merge(self._lease, vacant), seconds=self._request_seconds
                    )
                return
            except Conflict:
                continue
            except OarlockError as error:
                log.warning("cannot release the Lease", error=describe(error))
                return

    @property
    def _spec(self) -> Object:
        return (self._lease or {}).get("spec") or {}

    async def _try_to_hold(self) -> None:
        if self._must_reread or not self.leading:
            self._observe(await self._kube.get(self._key, seconds=self._request_seconds))
        if self.leader != self.identity:
            self._set_leading(False)
            if not self._is_vacant():
                return
        began = self._loop.time()
        write = self._kube.replace if self._lease else self._kube.create
        self._observe(await write(self._claim(), seconds=self._request_seconds))
        if self._expiry:
            self._expiry.cancel()
        # A timer, not a check in this loop, so that a request that hangs cannot prolong the lead.
        self._expiry = self._loop.call_at(began + self._renew_deadline, self._set_leading, False)
        self._set_leading(self._loop.time() < began + self._renew_deadline)

    def _is_vacant(self) -> bool:
        duration = self._spec.get("leaseDurationSeconds") or self._duration
        # We listen where the holder did, so it is an earlier process of ours, and dead.
        held_by_our_predecessor = (
            self.leader.rpartition("_")[0] == self.identity.rpartition("_")[0]
            and self.leader_address == self.address
        )
        expired = self._loop.time() >= self._lease_changed_at + duration
        return not self.leader or held_by_our_predecessor or expired

    def _claim(self) -> Object:
        now = times.format_time(times.now(), micro=True)
        spec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": math.ceil(self._duration),
            "renewTime": now,
        }
        if self.leader != self.identity:
            transitions = self._spec.get("leaseTransitions", 0) + 1 if self._lease else 0
            spec |= {"acquireTime": now, "leaseTransitions": transitions}
        metadata = {
            "namespace": self._key.namespace,
            "name": self._key.name,
            "annotations": {LEADER_ADDRESS_ANNOTATION: self.address},
        }
        claim = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
        claimed: Object = merge(self._lease, {**claim, "spec": spec})
        return claimed

    def _observe(self, lease: Object | None) -> None:
        before = self._spec
        self._lease, self._must_reread = lease, False
        if self._spec != before:
            self._lease_changed_at = self._loop.time()

    def _set_leading(self, leading: bool) -> None:
        if leading != self.leading:
            self.leading = leading
            log.info("leading" if leading else "no longer leading", identity=self.identity)
            self._changed()
