"""Finding controllers' replicas from the EndpointSlices of their labelled Services."""

from collections.abc import Iterable

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import labels
from oarlock.settings import join_address

LABEL = "oarlock.dev/controller"
_PORT_NAME = "grpc"

Directory = dict[str, dict[str, str]]
"""By controller: each replica's address, and the name on its certificate."""


def replicas_in(slices: Iterable[Object]) -> Directory:
    """A Service with no ready pod still makes its controller known."""
    found: Directory = {}
    seen: set[tuple[str, str]] = set()
    # A dual-stack Service lists each pod in two slices, and it must count once.
    for slice_ in sorted(slices, key=lambda each: each.get("addressType", "")):
        controller = labels(slice_).get(LABEL)
        if not controller:
            continue
        replicas = found.setdefault(controller, {})
        ports = slice_.get("ports") or []
        named = [port for port in ports if len(ports) == 1 or port.get("name") == _PORT_NAME]
        service = labels(slice_).get("kubernetes.io/service-name", "")
        server_name = f"{service}.{slice_['metadata']['namespace']}.svc"
        for endpoint in slice_.get("endpoints") or () if named and named[0].get("port") else ():
            address = join_address(endpoint["addresses"][0], named[0]["port"])
            pod = (controller, dig(endpoint, "targetRef", "uid", default=address))
            if dig(endpoint, "conditions", "ready", default=True) and pod not in seen:
                seen.add(pod)
                replicas[address] = server_name
    return found
