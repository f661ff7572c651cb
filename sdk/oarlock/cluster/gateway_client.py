"""A service's calls to the gateways it is configured with."""

import asyncio
import socket
from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import timedelta

import grpc
import msgspec

from oarlock import limits
from oarlock.cluster.feed_probe import FeedProbe
from oarlock.errors import NotServed, OarlockError, Retry, Terminal
from oarlock.host.tasks import Tasks
from oarlock.keys import Key, Kind, Object
from oarlock.kube import Unreadable
from oarlock.queries import Query
from oarlock.rpc.channels import Dialer, Peer, StreamFailed, read_stream, rpc_message
from oarlock.settings import join_address, split_address
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.gateway_pb2_grpc import GatewayServiceStub

_RESOLVE_SECONDS = 2.0
_READ_SECONDS = 30.0
_GATHER_SECONDS = 0.01
"""The longest that reads wait for the call before theirs, which a loading watch can hold up."""

decode_object = msgspec.json.Decoder(dict).decode


class GatewayUnavailable(OarlockError):
    """No gateway could answer."""


class NotSynced(Retry):
    """The gateway is still loading the kind."""


_ERRORS = {
    pb.ANSWER_STATE_NOT_SERVED: NotServed,
    pb.ANSWER_STATE_NOT_SYNCED: NotSynced,
    pb.ANSWER_STATE_UNREADABLE: Unreadable,
    pb.ANSWER_STATE_REFUSED: Terminal,
}


def error_of(answer: pb.Answer) -> OarlockError:
    """For an answer that is not OK."""
    return _ERRORS.get(answer.state, Retry)(answer.message)


@dataclass
class _Question:
    query: pb.Query
    answer: asyncio.Future[list[Object]]
    objects: list[Object] = field(default_factory=list)

    def take(self, part: pb.Answer) -> None:
        if self.answer.done():
            return
        if part.state == pb.ANSWER_STATE_OK:
            self.objects += map(decode_object, part.objects)
            if not part.more:
                self.answer.set_result(self.objects)
        else:
            self.answer.set_exception(error_of(part))


class GatewayClient:
    def __init__(self, addresses: Sequence[str], dialer: Dialer, tasks: Tasks) -> None:
        self._addresses = addresses
        self._dialer = dialer
        self._tasks = tasks
        self._peers: dict[str, Peer] = {}
        self._resolved_at = -_RESOLVE_SECONDS
        self._resolving = asyncio.Lock()
        self._questions: defaultdict[str, list[_Question]] = defaultdict(list)
        self._dispatcher: tuple[str, Peer] | None = None
        """The issuer of the latest run ids, and where it was found."""
        self._asking: asyncio.Task[None] | None = None
        self._feed_turn = 0
        self._feed_probes: dict[Kind, FeedProbe] = {}

    async def read(self, query: Query, run_id: str) -> list[Object]:
        """A tracked read. Those asked together, or while a call is under way, share the next."""
        question = _Question(query.to_proto(run_id), asyncio.get_running_loop().create_future())
        issuer = run_id.partition(".")[0]
        if issuer not in self._questions:
            self._asking = self._tasks.spawn(self._ask(issuer, self._asking), "read")
        self._questions[issuer].append(question)
        return await question.answer

    async def enqueue(self, request: pb.EnqueueRequest) -> None:
        """Tell every gateway, since only they know which one leads. A hint may be lost."""
        calls = [
            peer.stub(GatewayServiceStub).Enqueue(request, metadata=peer.metadata(), timeout=5)
            for peer in await self._resolve()
        ]
        await asyncio.gather(*calls, return_exceptions=True)

    def enqueue_soon(self, controller: str, key: Key, *, reason: str, after: timedelta) -> None:
        """Like `enqueue`, in the background."""
        request = pb.EnqueueRequest(controller=controller, key=str(key), reason=reason)
        request.after.FromTimedelta(after)
        self._tasks.spawn(self.enqueue(request), "enqueue")

    async def watch(
        self, kind: Kind, cursor: str = "", *, metadata_only: bool = False, attributed: bool = False
    ) -> AsyncGenerator[pb.WatchResponse, None]:
        """One gateway's feed, until it raises GatewayUnavailable. The next call tries another."""
        peers = await self._resolve()
        if not peers:
            raise GatewayUnavailable(self._nowhere())
        turn = self._feed_turn
        peer = peers[turn % len(peers)]
        self._feed_probes[kind] = FeedProbe(peer, self._tasks)
        request = pb.WatchRequest(
            kind=str(kind), cursor=cursor, metadata_only=metadata_only, attributed=attributed
        )
        call = peer.stub(GatewayServiceStub).Watch(request, metadata=peer.metadata())
        try:
            async with aclosing(read_stream(call, pb.WatchResponse)) as responses:
                async for response in responses:
                    yield response
        except StreamFailed as error:
            self._feed_turn = turn + 1
            raise GatewayUnavailable(f"the gateway at {peer.address}: {error}") from None

    async def feed_is_alive(self, kind: Kind) -> bool:
        """Whether the gateway of the kind's latest `watch` has answered within the last second."""
        return kind in self._feed_probes and await self._feed_probes[kind].is_alive()

    async def follow_writes(
        self, after: Mapping[str, int]
    ) -> AsyncGenerator[pb.FollowWritesResponse, None]:
        """The leader's feed of all controllers' writes, until it raises GatewayUnavailable."""
        request, problems = pb.FollowWritesRequest(after=after), []
        for peer in await self._resolve():
            call = peer.stub(GatewayServiceStub).FollowWrites(request, metadata=peer.metadata())
            has_answered = False
            try:
                async with aclosing(read_stream(call, pb.FollowWritesResponse)) as responses:
                    async for response in responses:
                        has_answered = True
                        yield response
            except StreamFailed as error:
                problems.append(f"the gateway at {peer.address}: {error}")
            if has_answered:  # `after` is out of date
                raise GatewayUnavailable(problems[-1])
        raise GatewayUnavailable("; ".join(problems) or self._nowhere())

    async def close(self) -> None:
        await asyncio.gather(*(peer.close() for peer in self._peers.values()))

    async def _ask(self, issuer: str, previous: asyncio.Task[None] | None) -> None:
        # A call costs far more than a query in it, and reconciles seldom ask in the same turn.
        if previous and not previous.done():
            await asyncio.wait([previous], timeout=_GATHER_SECONDS)
        questions = self._questions.pop(issuer)
        problems = [self._nowhere()]
        try:
            # A run id does not say where its gateway is, so a caller cannot steer us anywhere.
            # The first read of a new issuer goes to them all, and the one that knows it answers.
            known = self._dispatcher and self._dispatcher[0] == issuer and self._dispatcher[1]
            peers = [known] if known else await self._resolve()
            for start in range(0, len(questions) if peers else 0, limits.QUERIES_PER_READ):
                batch = questions[start : start + limits.QUERIES_PER_READ]
                if known:
                    problems = [await self._ask_peer(known, issuer, batch)]
                else:
                    problems = await asyncio.gather(
                        *(self._ask_peer(peer, issuer, batch) for peer in peers)
                    )
        finally:
            for question in questions:
                if not question.answer.done():
                    question.answer.set_exception(GatewayUnavailable("; ".join(problems)))

    async def _ask_peer(self, peer: Peer, issuer: str, questions: list[_Question]) -> str:
        """Returns what to tell the questions that it leaves unanswered."""
        request = pb.ReadRequest(queries=[question.query for question in questions])
        stub = peer.stub(GatewayServiceStub)
        try:
            async for response in stub.Read(
                request, metadata=peer.metadata(), timeout=_READ_SECONDS
            ):
                for answer in response.answers:
                    if answer.state != pb.ANSWER_STATE_UNKNOWN_RUN:
                        self._dispatcher = (issuer, peer)
                        questions[answer.index].take(answer)
        except grpc.aio.AioRpcError as error:
            if self._dispatcher == (issuer, peer):
                self._dispatcher = None
            return f"cannot read from the gateway at {peer.address}: {rpc_message(error)}"
        return f"the gateway at {peer.address} does not know this run"

    def _nowhere(self) -> str:
        if self._addresses:
            return f"no gateway is at {', '.join(self._addresses)}"
        return "no gateway is configured: set --gateway"

    async def _resolve(self) -> list[Peer]:
        """A peer for each address of each configured name."""
        loop = asyncio.get_running_loop()
        async with self._resolving:
            if loop.time() - self._resolved_at >= _RESOLVE_SECONDS:
                names: dict[str, str] = {}
                for host, port in map(split_address, self._addresses):
                    try:
                        found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
                    except OSError:  # DNS is down or the name has no pods: keep what worked
                        names |= {a: host for a, p in self._peers.items() if p.server_name == host}
                    else:
                        names |= {join_address(str(entry[4][0]), port): host for entry in found}
                for address in self._peers.keys() - names.keys():
                    self._dispatcher = None
                    self._tasks.spawn(self._peers.pop(address).close(), "close channel")
                for address in sorted(names.keys() - self._peers.keys()):
                    self._peers[address] = self._dialer.peer(address, names[address])
                self._resolved_at = loop.time()
        return list(self._peers.values())
