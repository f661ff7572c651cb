"""A real gateway and real services in one process, on the API server in memory."""

import asyncio
import contextvars
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import grpc

from oarlock import Controller, Key, Kind, Root, ServiceSettings, times
from oarlock.cluster.gateway_client import decode_object, error_of
from oarlock.host.tasks import wait_for
from oarlock.kube import Kube
from oarlock.objects import merge
from oarlock.offline import kinds
from oarlock.offline.garbage import collect_garbage
from oarlock.offline.merging import Manager
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.rpc.access import CALLER, LOCAL, Caller
from oarlock.service import Service
from oarlock.v1 import gateway_pb2
from oarlock.v1 import plan_pb2 as pb
from oarlock_gateway.api.servicer import GatewayServicer
from oarlock_gateway.gateway import Gateway
from oarlock_gateway.settings import GatewaySettings
from tests.support.gateway.in_memory import Peer

THING = Kind("Thing", "example.com", "v1")


def obj(kind, name, namespace="a", metadata=None, **fields):
    return {
        "apiVersion": f"{kind.group}/{kind.version}".removeprefix("/"),
        "kind": kind.name,
        "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
        **fields,
    }


def controller(name, reconcile, *roots, **attributes):
    """Its keys are Things, unless it is given roots."""

    async def method(self, ctx):
        return await reconcile(ctx)

    roots = roots or (Root(THING),)
    members = {"name": name, "main_kind": roots[0].kind, "roots": roots, "reconcile": method}
    return type("Tested", (Controller,), members | attributes)


class Restricted(Caller):
    """It may inspect one namespace, and read these kinds there."""

    name = "ci"

    def __init__(self, namespace, *readable):
        self._namespace, self._readable = namespace, readable

    async def may(self, verb, controller, namespace):
        return (verb, namespace) == ("inspect", self._namespace)

    async def may_read(self, kind, namespace):
        return kind in self._readable and namespace == self._namespace

    may_get = may_know = may_read


class _WatchableTransport(MemoryTransport):
    def __init__(self, store):
        super().__init__(store)
        self.requests = []
        self._history, self._changed = [], asyncio.Event()
        store.listeners.append(self._record)

    async def request(self, method, path, *, headers=None, **options):
        self.requests.append((method, path))
        answer = await super().request(method, path, headers=headers, **options)
        if "PartialObjectMetadata" not in (headers or {}).get("Accept", ""):
            return answer
        page = json.loads(answer)
        return json.dumps({**page, "items": [_partial(each) for each in page["items"]]}).encode()

    @asynccontextmanager
    async def stream(self, path, params, headers, silence):
        yield self._events(path, params, "PartialObjectMetadata" in headers["Accept"])

    async def _events(self, path, params, partial):
        position, after = 0, int(params["resourceVersion"])
        while True:
            changed, unsent, position = self._changed, self._history[position:], len(self._history)
            for plural, type_, stored in unsent:
                metadata = stored["metadata"]
                selected = params.get("fieldSelector") in (
                    None,
                    f"metadata.name={metadata['name']}",
                )
                if path.endswith(plural) and selected and int(metadata["resourceVersion"]) > after:
                    event = {"type": type_, "object": _partial(stored) if partial else stored}
                    yield json.dumps(event).encode() + b"\n"
            if not await wait_for(changed, int(params["timeoutSeconds"])):
                return

    def _record(self, change):
        type_ = "DELETED" if not change.new else "MODIFIED" if change.old else "ADDED"
        version = {"metadata": {"resourceVersion": str(self._store.version)}}
        plural = self._store.served(change.key.kind).resource.plural
        self._history.append((f"/{plural}", type_, merge(change.new or change.old, version)))
        self._changed.set()
        self._changed = asyncio.Event()


def _partial(stored):
    return {"metadata": stored["metadata"]}


class Replica(Peer):
    def __init__(self, tested, address):
        super().__init__(tested, latency=0.001)
        self.address = address
        self.can_plan = True
        self.planned = []
        """The names of the keys that plans have sent it."""

    async def Describe(self, request, **options):
        description = await super().Describe(request, **options)
        description.plan = self.can_plan
        return description

    async def Reconcile(self, request, **_):
        if self.stopping.is_set():
            raise grpc.aio.AioRpcError(grpc.StatusCode.UNAVAILABLE, None, None, "shutting down")
        self.planned.append(Key.parse(request.key).name)
        reconcile = self._servicer.Reconcile(request, SimpleNamespace(invocation_metadata=tuple))
        return await asyncio.create_task(reconcile, context=contextvars.Context())


class Forecast:
    """A whole plan."""

    def __init__(self, responses):
        self.text = "".join(map(str, responses))
        self.inputs, self.steps, self.progress, [self.end] = (
            [getattr(each, part) for each in responses if each.HasField(part)]
            for part in ("input", "step", "progress", "end")
        )
        self.writes = [write for step in self.steps for write in step.writes]
        self.controllers = {each.name: each for each in self.end.controllers}

    @property
    def after(self):
        """By name, each written object as the plan leaves it."""
        return {Key.parse(w.action.object).name: json.loads(w.after or "null") for w in self.writes}


class Cluster:
    """Make it inside the test, where time is virtual. A controller given twice has two replicas."""

    def __init__(self, *controllers, namespaces=(), **settings):
        self.store = Store(times.now)
        self.store.version = 1
        self.store.kinds[THING] = kinds.without_crd(THING, namespaced=True)
        self.transport = _WatchableTransport(self.store)
        kube, self.replicas, addresses = Kube(self.transport, "test"), [], []
        for index, tested in enumerate(controllers):
            own = Kube(self.transport, f"oarlock-{tested.name}")
            service = Service(tested.name, tested.name, ServiceSettings(**settings), own)
            service.gateways = self
            self.replicas.append(Replica(tested(service), f"replica:{index + 1}"))
            addresses.append(f"{tested.name}={self.replicas[-1].address}")
        options = {"controllers": addresses, "namespaces": namespaces, "leader_election": False}
        self.gateway = Gateway(GatewaySettings(**options), kube)
        peers = {replica.address: replica for replica in self.replicas}
        self.gateway._shared.dialer.peer = lambda address, _: peers[address]
        self._servicer = GatewayServicer(self.gateway)

    async def __aenter__(self):
        self.gateway.start()
        await self.settle()
        return self

    async def __aexit__(self, *_):
        for dispatcher in self.gateway.dispatchers.values():
            await dispatcher.close()
        await self.gateway.tasks.close()

    async def settle(self):
        await asyncio.sleep(6)  # a replica is probed every 5 s

    def put(self, *objects):
        for each in objects:
            stored = self.store.apply(Key.of(each), each, Manager("user", "Apply"))
        return stored

    def delete(self, stored):
        self.store.delete(Key.of(stored))
        collect_garbage(self.store)

    def stream(self, *objects, delete=(), **request):
        inputs = [pb.PlanInput(object=o if isinstance(o, str) else json.dumps(o)) for o in objects]
        inputs += [pb.PlanInput(object=json.dumps(each), delete=True) for each in delete]
        return self._servicer.Plan(pb.PlanRequest(inputs=inputs, **request), None)

    async def plan(self, *objects, caller=LOCAL, **request):
        token = CALLER.set(caller)
        try:
            return Forecast([each async for each in self.stream(*objects, **request)])
        finally:
            CALLER.reset(token)

    async def read(self, query, run_id):
        """As the services' client of the gateway."""
        request = gateway_pb2.ReadRequest(queries=[query.to_proto(run_id)])
        parts = [part async for each in self._servicer.Read(request, None) for part in each.answers]
        if parts[0].state != gateway_pb2.ANSWER_STATE_OK:
            raise error_of(parts[0])
        return [decode_object(text) for part in parts for text in part.objects]
