"""Questions about the containers in a Revision's spec or a pod's."""

import posixpath
from collections.abc import Iterator

from oarlock.keys import Object

IDENTITY_VARIABLES = ("K_REVISION", "K_CONFIGURATION", "K_SERVICE")
PROBES = ("readinessProbe", "livenessProbe", "startupProbe")
NETWORK_HANDLERS = ("httpGet", "tcpSocket", "grpc")
DEFAULT_TIMEOUT_SECONDS = 300
"""How long containers have to stop, unless the Revision gives timeoutSeconds."""


def containers_of(spec: Object) -> Iterator[tuple[str, Object]]:
    """Every container and init container, with its field path."""
    for group in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(group) or ()):
            yield f"spec.{group}[{index}]", container


def serving_index(spec: Object) -> int:
    """The container with the port, or the only one."""
    return next((i for i, container in enumerate(spec["containers"]) if container.get("ports")), 0)


def mount_path(mount: Object) -> str:
    """The path as the container runtime will read it."""
    return posixpath.normpath("/" + (mount.get("mountPath") or "").lstrip("/"))
