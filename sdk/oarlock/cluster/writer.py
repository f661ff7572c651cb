"""The writer of a running service: to the API server, its Events and the gateways."""

from datetime import timedelta

from oarlock.cluster.events import EventRecorder
from oarlock.cluster.gateway_client import GatewayClient
from oarlock.cluster.write_sender import Origin, WriteSender
from oarlock.context import Write
from oarlock.host.tracing import trace_id
from oarlock.journal.entries import Written
from oarlock.journal.journal import Journal
from oarlock.keys import Key, Object
from oarlock.kube import Kube
from oarlock.kube.errors import may_have_landed
from oarlock.v1.controller_pb2 import Action


class LiveWriter:
    """Writes for one key and one caller, whom the write log names."""

    def __init__(
        self,
        controller: str,
        origin: Origin,
        *,
        kube: Kube,
        sender: WriteSender,
        journal: Journal,
        events: EventRecorder,
        gateways: GatewayClient,
        has_queue: bool,
    ) -> None:
        self.has_queue = has_queue
        self._controller = controller
        self._origin = origin
        self._kube = kube
        self._sender = sender
        self._journal = journal
        self._events = events
        self._gateways = gateways

    async def write(self, write: Write) -> Object:
        logged = Action(
            verb=write.verb,
            object=str(write.key),
            subresource=write.subresource,
            reason=write.reason,
        )
        return await self._sender.write(self._origin, logged, lambda: self._send_and_keep(write))

    def event(self, obj: Object, type_: str, reason: str, message: str) -> None:
        self._events.record(self._origin, obj, type_, reason, message)

    def enqueue(self, key: Key, *, reason: str, after: timedelta) -> None:
        self._gateways.enqueue_soon(self._controller, key, reason=reason, after=after)

    async def _send_and_keep(self, write: Write) -> Object:
        try:
            answer = await self._send(write)
        except BaseException as error:  # also a cancellation, as when the gateway dies
            if may_have_landed(error):
                self._journal.add(self._written(write, None))
            raise
        self._journal.add(self._written(write, answer))
        return answer

    def _written(self, write: Write, answer: Object | None) -> Written:
        before = write.before
        if answer is None and (write.verb == "apply" or write.patch_type != "merge"):
            before = None  # only the server knows how it merges lists
        stored = None if write.verb == "delete" or write.subresource == "scale" else answer
        return Written(
            controller=self._controller,
            key=self._origin.key,
            verb=write.verb,
            target=write.key,
            subresource=write.subresource,
            reason=write.reason,
            trace_id=trace_id(),
            sent=write.body,
            before=before,
            stored=stored,
            subject=stored or write.before or write.body,
            own_object=write.own_object,
            unconfirmed=answer is None,
        )

    async def _send(self, write: Write) -> Object:
        match write.verb:
            case "create":
                return await self._kube.create(write.body)
            case "apply":
                return await self._kube.patch(write.key, write.body, type="apply")
            case "patch":
                return await self._kube.patch(
                    write.key, write.body, type=write.patch_type, subresource=write.subresource
                )
            case "delete":
                return await self._kube.delete(
                    write.key,
                    uid=write.uid,
                    resource_version=write.resource_version,
                    propagation=write.propagation,
                )
