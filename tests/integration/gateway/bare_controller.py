"""A controller on the generated stubs alone, as one in another language would be written.

It copies a ConfigMap's `value` into the status of each Widget that names it as its `source`.
"""

import json
import os
import ssl
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc

from oarlock.v1 import controller_pb2 as pb
from oarlock.v1 import controller_pb2_grpc, gateway_pb2, gateway_pb2_grpc

WIDGET = "Widget.test.oarlock.dev"


class Bare(controller_pb2_grpc.ControllerServiceServicer):
    def __init__(self):
        channel = grpc.insecure_channel(os.environ["GATEWAY"])
        self.gateway = gateway_pb2_grpc.GatewayServiceStub(channel)

    def Describe(self, request, context):
        return pb.DescribeResponse(
            protocol_version=1, name="bare", main_kind=WIDGET, roots=[pb.Root(kind=WIDGET)]
        )

    def Status(self, request, context):
        return pb.StatusResponse(name="bare", ready=True)

    def Reconcile(self, request, context):
        if not request.dispatch.object:
            return pb.ReconcileResponse(outcome=pb.OUTCOME_RETRY)
        response = pb.ReconcileResponse(outcome=pb.OUTCOME_DONE)
        widget = json.loads(request.dispatch.object)
        if not (widget and "source" in widget["spec"]):
            return response
        namespace, _, name = request.key.split("/")
        query = gateway_pb2.Query(
            kind="ConfigMap",
            namespace=namespace,
            name=widget["spec"]["source"],
            run_id=request.dispatch.run_id,
        )
        [part] = self.gateway.Read(gateway_pb2.ReadRequest(queries=[query]))
        [answer] = part.answers
        if answer.state != gateway_pb2.ANSWER_STATE_OK:
            return pb.ReconcileResponse(outcome=pb.OUTCOME_RETRY, summary=answer.message)
        value = json.loads(answer.objects[0])["data"]["value"] if answer.objects else "absent"
        if widget.get("status", {}).get("value") != value:
            patch = json.dumps({"status": {"value": value}})
            response.changed = True
            action = response.actions.add(verb="patch", object=request.key, patch=patch)
            if not request.dry_run:
                action.resource_version = patch_status(namespace, name, patch)
        return response


def patch_status(namespace, name, patch):
    path = f"/apis/test.oarlock.dev/v1/namespaces/{namespace}/widgets/{name}/status"
    headers = {
        "Authorization": f"Bearer {os.environ['TOKEN']}",
        "Content-Type": "application/merge-patch+json",
    }
    request = urllib.request.Request(os.environ["SERVER"] + path, patch.encode(), headers)
    request.method = "PATCH"
    tls = ssl.create_default_context(cadata=os.environ["AUTHORITY"])
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    direct = urllib.request.ProxyHandler({})
    opener = urllib.request.build_opener(direct, urllib.request.HTTPSHandler(context=tls))
    with opener.open(request) as answer:
        return json.load(answer)["metadata"]["resourceVersion"]


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(4))
    controller_pb2_grpc.add_ControllerServiceServicer_to_server(Bare(), server)
    server.add_insecure_port(os.environ["ADDRESS"])
    server.start()
    server.wait_for_termination()
