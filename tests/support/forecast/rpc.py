"""Calling `GatewayService/Plan`, and counting what a service reads for it."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from oarlock.limits import PLAN_SECONDS
from oarlock.rpc.options import CLIENT
from oarlock.v1 import gateway_pb2
from oarlock.v1 import plan_pb2 as pb

_READ = "/oarlock.v1.GatewayService/Read"


def request(namespace, *objects):
    inputs = [pb.PlanInput(object=json.dumps(obj)) for obj in objects]
    return pb.PlanRequest(inputs=inputs, namespace=namespace)


class Answer:
    """A whole plan."""

    def __init__(self, responses):
        self.responses = list(responses)
        self.steps = [each.step for each in self.responses if each.HasField("step")]
        assert self.responses[-1].HasField("end")
        self.end = self.responses[-1].end

    @property
    def written(self):
        """By key, each object as the last write leaves it."""
        writes = (write for step in self.steps for write in step.writes)
        return {write.action.object: json.loads(write.after or "null") for write in writes}


def plan(sandbox, namespace, *objects):
    return Answer(sandbox.gateway().Plan(request(namespace, *objects), timeout=PLAN_SECONDS))


class _CountingProxy(grpc.GenericRpcHandler):
    def __init__(self, channel, counts):
        self._channel, self._counts = channel, counts

    def service(self, details):
        def forward(message, _):
            if details.method == _READ:
                self._counts["queries"] += len(gateway_pb2.ReadRequest.FromString(message).queries)
            for response in self._channel.unary_stream(details.method)(message):
                if details.method == _READ:
                    answers = gateway_pb2.ReadResponse.FromString(response).answers
                    self._counts["objects"] += sum(len(answer.objects) for answer in answers)
                yield response

        return grpc.unary_stream_rpc_method_handler(forward)


@contextmanager
def counted_reads(sandbox, service):
    """Yields the growing counts of the service's `queries`, and of the `objects` in the answers."""
    counts = Counter()
    with grpc.insecure_channel(sandbox.address("gateway"), CLIENT) as channel:
        server = grpc.server(ThreadPoolExecutor(32), [_CountingProxy(channel, counts)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            with sandbox.changed(service, {"gateway": f"127.0.0.1:{port}"}):
                yield counts
        finally:
            server.stop(0)
