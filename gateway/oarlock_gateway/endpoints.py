"""Finding controllers' replicas from the EndpointSlices of their labelled Services."""

from collections.abc import Iterable

from oarlock.fields import dig
from oarlock.host.installation import CONTROLLER_LABEL
from oarlock.keys import Object
from oarlock.objects import labels
from oarlock.settings import join_address

_PORT_NAME = "grpc"

ReplicasByController = dict[str, dict[str, str]]
"""By controller: each replica's address, and the name on its certificate."""


def replicas_in(slices: Iterable[Object]) -> ReplicasByController:
    """A Service with no ready pod still makes its controller known."""
    found: ReplicasByController = {}
    seen: set[tuple[str, str]] = set()
    # A dual-stack Service lists each pod in two slices, and it must count once.
    for slice_ in sorted(slices, key=lambda each: each.get("addressType", "")):
        controller = labels(slice_).get(CONTROLLER_LABEL)
        if not controller:
            continue
        replicas = found.setdefault(controller, {})
        port = _grpc_port(slice_)
        if not port:
            continue
        service = labels(slice_).get("kubernetes.io/service-name", "")
        server_name = f"{service}.{slice_['metadata']['namespace']}.svc"
        for endpoint in slice_.get("endpoints") or ():
            address = join_address(endpoint["addresses"][0], port)
            pod = (controller, dig(endpoint, "targetRef", "uid", default=address))
            if dig(endpoint, "conditions", "ready", default=True) and pod not in seen:
                seen.add(pod)
                replicas[address] = server_name
    return found


def _grpc_port(slice_: Object) -> int | None:
    """The only port, or else the one named `grpc`."""
    ports = slice_.get("ports") or []
    if len(ports) > 1:
        ports = [port for port in ports if port.get("name") == _PORT_NAME]
    return ports[0].get("port") if ports else None
