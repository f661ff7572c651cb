"""A controller's processes: which of them answer, and which one a key belongs to."""

import asyncio
import hashlib
from collections.abc import Callable, Iterator, Mapping

import grpc

from oarlock.errors import InvalidInput, describe
from oarlock.host.logs import log
from oarlock.host.tasks import Tasks, wait_for
from oarlock.keys import Key
from oarlock.rpc.channels import Dialer, Peer, rpc_message
from oarlock.util.backoff import Backoff
from oarlock.v1.controller_pb2 import DescribeRequest
from oarlock.v1.controller_pb2_grpc import ControllerServiceStub
from oarlock_gateway.dispatch.calls.description import Description
from oarlock_gateway.dispatch.streams.stream import DispatchStream

_PROBE_SECONDS = 5.0
_PROBE_TIMEOUT_SECONDS = 5.0
_LEAVING_SECONDS = 60.0
"""How long a replica that has left may go on with the calls that it is running."""


class Replica:
    def __init__(
        self, controller: str, peer: Peer, tasks: Tasks, changed: Callable[[], None]
    ) -> None:
        self.peer = peer
        self.description: Description | None = None
        self.problem = "it has not answered yet"
        self.running = 0
        self._controller = controller
        self._changed = changed
        self._tasks = tasks
        self._probe_wanted = asyncio.Event()
        self._backoff = Backoff(0.1, 1)
        self._stream: DispatchStream | None = None

    @property
    def ready(self) -> bool:
        return not self.problem

    @property
    def has_room(self) -> bool:
        return bool(self.description and self.running < self.description.concurrency)

    def stream(self) -> DispatchStream:
        """Opened on first use, and again after it has ended."""
        if not self._stream or self._stream.ended:
            self._stream = DispatchStream(self.peer, self._tasks)
        return self._stream

    async def close(self, grace: float) -> None:
        if self._stream:
            await self._stream.close(grace)
        await self.peer.close(grace)

    def report_down(self, problem: str) -> None:
        self._update(problem, self.description)
        self._probe_wanted.set()

    async def probe(self) -> None:
        """Ask it to describe itself. It is ready if it gives an answer that can be served."""
        request = DescribeRequest()
        try:
            message = await self.peer.stub(ControllerServiceStub).Describe(
                request, metadata=self.peer.metadata(), timeout=_PROBE_TIMEOUT_SECONDS
            )
            known = self.description
            same = known and known.message == message
            self._update("", known if same else Description.parse(self._controller, message))
        except grpc.aio.AioRpcError as error:
            silent = error.code() is grpc.StatusCode.DEADLINE_EXCEEDED
            problem = f"no answer in {_PROBE_TIMEOUT_SECONDS:g} s" if silent else rpc_message(error)
            self._update(problem, self.description)
        except InvalidInput as error:
            self._update(describe(error), None)

    async def keep_probing(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow_connection())
            await self._poll()

    async def _follow_connection(self) -> None:
        """A restart must not go unnoticed until the next poll: it may bring a new description."""
        while True:
            await self.peer.connection_changed()
            self._backoff.reset()
            self._probe_wanted.set()

    async def _poll(self) -> None:
        while True:
            self._probe_wanted.clear()
            await self.probe()
            if self.ready and not await wait_for(self._probe_wanted, _PROBE_SECONDS):
                self._backoff.reset()
            else:
                await asyncio.sleep(self._backoff.next())

    def _update(self, problem: str, description: Description | None) -> None:
        ready = not problem
        changed = ready != self.ready or description is not self.description
        self.problem, self.description = problem, description
        if changed:
            log.info(
                "replica down" if problem else "replica ready",
                controller=self._controller,
                address=self.peer.address,
                problem=problem,
            )
            self._changed()


class Replicas:
    def __init__(
        self, controller: str, dialer: Dialer, tasks: Tasks, changed: Callable[[], None]
    ) -> None:
        self.ready: list[Replica] = []
        self._controller = controller
        self._dialer = dialer
        self._tasks = tasks
        self._changed = changed
        self._members: dict[str, tuple[Replica, asyncio.Task[None]]] = {}

    def __iter__(self) -> Iterator[Replica]:
        return (replica for replica, _ in self._members.values())

    @property
    def problem(self) -> str:
        """Why no replica is ready."""
        if self.ready:
            return ""
        return "; ".join(f"{r.peer.address}: {r.problem}" for r in self) or "it has no replica"

    def set(self, server_names: Mapping[str, str]) -> None:
        """The replicas' addresses, each with the name on its certificate, if not its host."""
        gone = self._members.keys() - server_names.keys()
        for address in gone:
            replica, probing = self._members.pop(address)
            probing.cancel()
            self._tasks.spawn(replica.close(_LEAVING_SECONDS), "close channel")
        for address in sorted(server_names.keys() - self._members.keys()):
            peer = self._dialer.peer(address, server_names[address])
            replica = Replica(self._controller, peer, self._tasks, self._readiness_changed)
            probing = self._tasks.keep_running(replica.keep_probing, f"probe of {address}")
            self._members[address] = (replica, probing)
        if gone:
            self._readiness_changed()

    def owner(self, key: Key) -> Replica | None:
        """By rendezvous hashing, so that a replica that joins or leaves moves only its share."""
        if len(self.ready) < 2:
            return self.ready[0] if self.ready else None
        text = str(key)

        def weight(replica: Replica) -> bytes:
            return hashlib.blake2b(
                f"{replica.peer.address} {text}".encode(), digest_size=8
            ).digest()

        return max(self.ready, key=weight)

    def _readiness_changed(self) -> None:
        self.ready = [replica for replica in self if replica.ready]
        self._changed()
