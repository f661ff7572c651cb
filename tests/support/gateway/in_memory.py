"""A real dispatcher and a real service in one process, on a scripted API server and transport."""

import asyncio
import contextvars
import json
from types import SimpleNamespace

import grpc

from oarlock import Controller, Key, Kind, Root, ServiceSettings
from oarlock.cluster.gateway_client import decode_object, error_of
from oarlock.host.tasks import Tasks
from oarlock.objects import merge
from oarlock.rpc.access import CALLER, LOCAL
from oarlock.runtime.dispatch_stream import DispatchServicer
from oarlock.runtime.servicer import ControllerServicer
from oarlock.service import Service
from oarlock.v1.gateway_pb2 import ANSWER_STATE_OK
from oarlock_gateway.api import reading
from oarlock_gateway.cache.cache import Cache
from oarlock_gateway.dispatch.calls.open_runs import OpenRuns
from oarlock_gateway.dispatch.calls.writes import WriteAuthors, WriteBarrier
from oarlock_gateway.dispatch.dispatcher import Dispatcher
from oarlock_gateway.dispatch.shared import SharedParts
from oarlock_gateway.settings import GatewaySettings
from tests.support.gateway.api_with_history import ApiWithHistory

THING = Kind("Thing", "example.com")


def key(name):
    return Key("a", THING, name)


class WritableApi(ApiWithHistory):
    """As on a real server, a patch that changes nothing leaves the version as it is."""

    def set(self, name, **fields):
        """Returns the object. One whose name begins with `key` is a key."""
        labels = {"key": ""} if name.startswith("key") else {}
        new = {"metadata": {"name": name, "namespace": "a", "uid": name, "labels": labels}}
        wanted = merge(self.objects.get(name, new), fields)
        if wanted != self.objects.get(name):
            self.objects[name] = self._record(
                "MODIFIED" if name in self.objects else "ADDED", wanted
            )
        return self.objects[name]

    async def request(self, method, path, *, body=None, **options):
        if method != "PATCH":
            return await super().request(method, path, **options)
        return json.dumps(self.set(path.rpartition("/")[2], **json.loads(body))).encode()


class Wire:
    """One direction of a stream. Messages are copied, and each takes `latency` seconds."""

    def __init__(self, latency):
        self.sent = []
        self._latency = latency
        self._arrived = asyncio.Queue()

    async def write(self, message):
        self.sent.append(type(message).FromString(message.SerializeToString()))
        await asyncio.sleep(self._latency)
        self._arrived.put_nowait(self.sent[-1])

    async def read(self):
        message = await self._arrived.get()
        if isinstance(message, Exception):
            raise message
        return message

    def end(self, error=None):
        self._arrived.put_nowait(error or grpc.aio.EOF)


class Stream:
    """The gateway's view of the call. The replica's end runs as a task."""

    def __init__(self, servicer, stopping, latency, gateway):
        self.requests, self.responses = Wire(latency), Wire(latency)
        self.write, self.read = self.requests.write, self.responses.read
        call = SimpleNamespace(
            read=self.requests.read, write=self.responses.write, invocation_metadata=tuple
        )
        context = contextvars.Context()
        context.run(CALLER.set, gateway)
        self._replica = asyncio.create_task(servicer.Stream(call, stopping), context=context)
        self._replica.add_done_callback(lambda _: self.responses.end())

    def cancel(self):
        self._replica.cancel()

    def cut(self):
        self.responses.end(grpc.aio.AioRpcError(grpc.StatusCode.UNAVAILABLE, None, None, "cut"))
        self.cancel()


class Peer:
    address = "replica:1"

    def __init__(self, controller, latency):
        self.streams = []
        self.stopping = asyncio.Event()
        self.token = ""
        self.gateway = LOCAL
        """Who the service takes the gateway for."""
        self._servicer = ControllerServicer(controller)
        self._streams = DispatchServicer(self._servicer, controller.service)
        self._latency = latency

    def stub(self, _):
        return self

    def metadata(self):
        return ()

    def authorization(self):
        return self.token

    async def connection_changed(self):
        await asyncio.Event().wait()

    async def close(self, grace):
        pass

    async def Describe(self, request, **_):
        if self.stopping.is_set():
            raise grpc.aio.AioRpcError(grpc.StatusCode.UNAVAILABLE, None, None, "shutting down")
        return await self._servicer.Describe(request, None)

    def Stream(self, metadata):
        self.streams.append(Stream(self._streams, self.stopping, self._latency, self.gateway))
        return self.streams[-1]


class Installation:
    """`reconcile(ctx)` is the controller. Make it inside the test, where time is virtual."""

    def __init__(self, reconcile, *, latency=0.001, **settings):
        self.api = WritableApi(THING)
        self.runs = []
        """The name of each key as its run began."""
        self.read_calls = []
        """The queries that went by `Read`."""
        self.caller = LOCAL
        """Who the gateway takes the service for."""
        self._tasks = Tasks()
        installation = self

        class Tested(Controller):
            name = "tested"
            main_kind = THING
            roots = (Root(THING, selector="key"),)

            async def reconcile(self, ctx):
                installation.runs.append(ctx.key.name)
                return await reconcile(ctx)

        service = Service("tested", "tested", ServiceSettings(**settings), self.api.kube)
        service.gateways, self.service = self, service
        self.peer = Peer(Tested(service), latency)
        gateway = GatewaySettings(breaker_burst=0)
        self.cache, self._open_runs = Cache(self.api.kube, gateway, self._tasks), OpenRuns()
        shared = SharedParts(
            gateway,
            self._tasks,
            SimpleNamespace(peer=lambda *_: self.peer),
            self.cache,
            SimpleNamespace(known=True, of_key=lambda *_: ""),
            self._open_runs,
            WriteBarrier(self.cache, gateway),
            WriteAuthors(),
        )
        self.dispatcher = Dispatcher("tested", shared)

    async def __aenter__(self):
        self.dispatcher.lead()
        self.dispatcher.replicas.set({self.peer.address: ""})
        await asyncio.sleep(1)
        return self

    async def __aexit__(self, *_):
        await self.dispatcher.close()
        await self._tasks.close()

    async def read(self, query, run_id):
        self.read_calls.append(query)
        responses = reading.read(self.cache, self._open_runs, self.caller, [query.to_proto(run_id)])
        parts = [answer async for response in responses for answer in response.answers]
        if parts[0].state != ANSWER_STATE_OK:
            raise error_of(parts[0])
        return [decode_object(text) for part in parts for text in part.objects]

    def state(self, name):
        return self.dispatcher.scheduler.key_states.get(key(name))

    def stream_reads(self):
        messages = (sent for stream in self.peer.streams for sent in stream.responses.sent)
        return [read.query.name for message in messages for read in message.reads]

    def sent_ahead(self):
        messages = (sent for stream in self.peer.streams for sent in stream.requests.sent)
        runs = (run for message in messages for run in message.runs)
        return [ahead.query.name for run in runs for ahead in run.reads_ahead]
