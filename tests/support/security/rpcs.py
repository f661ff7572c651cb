"""Every RPC in the protos, and a way to call each."""

import importlib
import pkgutil
from typing import NamedTuple

import grpc
from google.protobuf import json_format, message_factory

import oarlock.v1

METHODS = {
    f"{service.name}/{method.name}": method
    for module in pkgutil.iter_modules(oarlock.v1.__path__, "oarlock.v1.")
    if module.name.endswith("_pb2")
    for service in importlib.import_module(module.name).DESCRIPTOR.services_by_name.values()
    for method in service.methods
}

POD = "target"
SERVERS = {
    "GatewayService": "gateway",
    "ControllerService": "hpa-marker",
    "DispatchService": "hpa-marker",
    "JournalService": "hpa-marker",
    "TransitionService": "transition-rule",
    "ObserverService": "observer",
    "BoostService": "cpu-boost",
}


class Rpc(NamedTuple):
    verb: str
    request: dict


class Answer(NamedTuple):
    code: str
    text: str


def table(namespace, node="node-1"):
    """Each RPC, with the verb that it must demand and a request about the namespace."""
    key = {"key": f"{namespace}/Deployment.apps/{POD}"}
    queued = {"controller": "hpa-marker", **key}
    scope = {"namespace": namespace}
    held = {**scope, "request_id": "test"}
    period = {"since": "2000-01-01T00:00:00Z", "until": "2100-01-01T00:00:00Z"}
    return {
        "BoostService/ExplainPod": Rpc("inspect", {**scope, "pod": POD}),
        "BoostService/ListBoosts": Rpc("inspect", scope),
        "ControllerService/Describe": Rpc("inspect", {}),
        "ControllerService/Reconcile": Rpc("trigger", key),
        "ControllerService/Status": Rpc("inspect", key if namespace else {}),
        "DispatchService/Stream": Rpc("dispatch", {}),
        "GatewayService/Enqueue": Rpc("trigger", queued),
        "GatewayService/FollowWrites": Rpc("watch", {}),
        "GatewayService/Inspect": Rpc("inspect", queued),
        "GatewayService/Overview": Rpc("inspect", {}),
        "GatewayService/Plan": Rpc("inspect", {"all": True, **scope}),
        "GatewayService/Read": Rpc("inspect", {"queries": [{"kind": "Pod", **scope}]}),
        "GatewayService/Related": Rpc("inspect", {"object": key["key"]}),
        "GatewayService/Trigger": Rpc("trigger", queued),
        "GatewayService/Watch": Rpc("inspect", {"kind": "Pod", **scope}),
        "JournalService/FollowJournal": Rpc("dispatch", {}),
        "ObserverService/Follow": Rpc("inspect", {**scope, "after_seq": 0}),
        "ObserverService/ListDeadLetters": Rpc("inspect", scope),
        "ObserverService/ListLanes": Rpc("inspect", {**scope, **period}),
        "ObserverService/Query": Rpc("inspect", scope),
        "ObserverService/QueryPayloads": Rpc("inspect", scope),
        "ObserverService/ReplayDeadLetters": Rpc("trigger", scope),
        "ObserverService/Story": Rpc("inspect", {**scope, "kind": "Deployment.apps", "name": POD}),
        "ObserverService/Timeline": Rpc("inspect", {**scope, "name": POD}),
        "TransitionService/Check": Rpc("inspect", {**scope, "pod": POD}),
        "TransitionService/PlanDrain": Rpc("inspect", {**scope, "nodes": [node]}),
        "TransitionService/ReleaseTransition": Rpc("trigger", held),
        "TransitionService/RequestTransition": Rpc("trigger", {**held, "pod": POD}),
    }


def call(channel, name, request, token):
    """The status code, and everything that came back. A stream is read until its first pause."""
    method = METHODS[name]
    message = json_format.ParseDict(request, message_factory.GetMessageClass(method.input_type)())
    responses = channel.unary_stream(
        f"/{method.containing_service.full_name}/{method.name}",
        type(message).SerializeToString,
        message_factory.GetMessageClass(method.output_type).FromString,
    )(message, metadata=[("authorization", f"Bearer {token}")] if token else [], timeout=90)
    text = ""
    try:
        for response in responses:
            text += str(response)
            if method.name.startswith("Follow") or "CHANGE_TYPE_LIST_END" in text:
                responses.cancel()
                break
    except grpc.RpcError as error:
        return Answer(error.code().name, text + error.details())
    return Answer("OK", text)
