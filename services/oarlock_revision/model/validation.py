"""The checks on a spec that Knative makes in a webhook, and its CRD does not."""

import re
from typing import Any

from oarlock.keys import Object
from oarlock_revision.model.containers import (
    DEFAULT_TIMEOUT_SECONDS,
    IDENTITY_VARIABLES,
    NETWORK_HANDLERS,
    PROBES,
    containers_of,
    mount_path,
    serving_index,
)
from oarlock_revision.model.errors import InvalidSpec, quoted

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_DNS_1035_LABEL = re.compile(rf"(?=[a-z]){_LABEL}")
_DNS_LABEL = re.compile(_LABEL)
_OBJECT_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_RESERVED_PATHS = ("/", "/dev", "/dev/log")

# The CRD leaves init containers open, so their fields and the types we rely on are checked here.
_PROBE_SHAPE = dict.fromkeys(NETWORK_HANDLERS, dict)
_INIT_CONTAINER_SHAPE: Object = {
    **dict.fromkeys(("name", "image", "imagePullPolicy", "workingDir", "restartPolicy"), str),
    **dict.fromkeys(("terminationMessagePath", "terminationMessagePolicy"), str),
    **dict.fromkeys(("command", "args", "envFrom", "volumeDevices"), list),
    **dict.fromkeys(("resizePolicy", "restartPolicyRules"), list),
    **dict.fromkeys(("resources", "securityContext", "lifecycle"), dict),
    **dict.fromkeys(("stdin", "tty"), bool),
    **dict.fromkeys(PROBES, _PROBE_SHAPE),
    "env": [{"name": str}],
    "ports": [dict],
    "volumeMounts": [{"name": str, "mountPath": str}],
}
_TYPE_NAMES = {str: "a string", list: "a list", dict: "a map", bool: "true or false"}


def validate(revision: Object, max_timeout_seconds: int) -> None:
    """Raises InvalidSpec for the first fault."""
    check_dns_label("metadata.name", revision["metadata"]["name"])
    spec = revision.get("spec") or {}
    if not spec.get("containers"):
        raise InvalidSpec("spec.containers", "at least one container is required")
    for index, container in enumerate(spec.get("initContainers") or ()):
        _check_init_container(f"spec.initContainers[{index}]", container)
    _check_ranges(spec, max_timeout_seconds)
    _check_ports(spec["containers"])
    _check_references(spec)
    _check_volumes(spec)
    serving = spec["containers"][serving_index(spec)]
    volumes = {volume["name"] for volume in spec.get("volumes") or ()}
    names: set[str] = set()
    for field, container in containers_of(spec):
        if not (container.get("image") or "").strip():
            raise InvalidSpec(f"{field}.image", "is required")
        _check_name(f"{field}.name", container.get("name"), names)
        _check_env(field, container, serving=container is serving)
        _check_mounts(field, container, volumes)


def check_dns_label(field: str, name: str) -> None:
    """For a name that becomes a core Service's, or part of one."""
    if not _DNS_1035_LABEL.fullmatch(name):
        raise InvalidSpec(
            field,
            "must be at most 63 lower-case letters, digits and hyphens, starting with a letter",
        )


def check_reference(field: str, name: str | None) -> None:
    """For a name, if one is given, by which Oarlock reads an object."""
    if name and not _OBJECT_NAME.fullmatch(name):
        raise InvalidSpec(field, f"{quoted(name)} is not a name within this namespace")


def _check_init_container(field: str, container: Object) -> None:
    if unknown := sorted(container.keys() - _INIT_CONTAINER_SHAPE.keys()):
        raise InvalidSpec(f"{field}.{unknown[0]}", "is not supported in an init container")
    _check_shape(field, container, _INIT_CONTAINER_SHAPE)


def _check_shape(field: str, value: Any, shape: Any) -> None:
    """A shape is a type, a list that holds its items' shape, or a map of its fields' shapes."""
    wanted: Any = shape if isinstance(shape, type) else type(shape)
    if type(value) is not wanted:
        raise InvalidSpec(field, f"must be {_TYPE_NAMES[wanted]}")
    if isinstance(shape, list):
        for index, item in enumerate(value):
            _check_shape(f"{field}[{index}]", item, shape[0])
    elif isinstance(shape, dict):
        for name, inner in shape.items():
            if value.get(name) is not None:
                _check_shape(f"{field}.{name}", value[name], inner)


def _check_ranges(spec: Object, max_timeout_seconds: int) -> None:
    limits = {
        "containerConcurrency": 1000,
        "timeoutSeconds": max_timeout_seconds,
        "responseStartTimeoutSeconds": spec.get("timeoutSeconds") or DEFAULT_TIMEOUT_SECONDS,
        "idleTimeoutSeconds": max_timeout_seconds,
    }
    for name, maximum in limits.items():
        if not 0 <= spec.get(name, 0) <= maximum:
            raise InvalidSpec(f"spec.{name}", f"must be from 0 to {maximum}, not {spec[name]}")


def _check_ports(containers: list[Object]) -> None:
    ports = [
        (f"spec.containers[{i}].ports[{j}]", port)
        for i, container in enumerate(containers)
        for j, port in enumerate(container.get("ports") or ())
    ]
    if len(ports) > 1:
        raise InvalidSpec(ports[1][0], "a Revision has at most one port")
    if len(containers) > 1 and not ports:
        raise InvalidSpec("spec.containers[*].ports", "give the serving container a port")
    for field, port in ports:
        if port.get("name", "") not in ("", "http1", "h2c"):
            raise InvalidSpec(f"{field}.name", f"must be http1 or h2c, not {quoted(port['name'])}")
        if port.get("protocol", "") not in ("", "TCP"):
            raise InvalidSpec(f"{field}.protocol", "must be TCP")
        if not 0 <= port.get("containerPort", 0) <= 65535:
            raise InvalidSpec(f"{field}.containerPort", "must be from 1 to 65535")


def _check_references(spec: Object) -> None:
    """The objects that the service itself reads on the Revision's behalf."""
    names = {"spec.serviceAccountName": spec.get("serviceAccountName")} | {
        f"spec.imagePullSecrets[{index}].name": secret.get("name")
        for index, secret in enumerate(spec.get("imagePullSecrets") or ())
    }
    for field, name in names.items():
        check_reference(field, name)


def _check_volumes(spec: Object) -> None:
    """The CRD drops a source that it does not know, and a pod would get an emptyDir instead."""
    for index, volume in enumerate(spec.get("volumes") or ()):
        if len(volume.keys() - {"name"}) != 1:
            raise InvalidSpec(f"spec.volumes[{index}]", "needs exactly one supported source")


def _check_name(field: str, name: str | None, taken: set[str]) -> None:
    if not name:
        return
    if not _DNS_LABEL.fullmatch(name):
        raise InvalidSpec(field, "must be at most 63 lower-case letters, digits and hyphens")
    if name in taken:
        raise InvalidSpec(field, f"another container is named {name}")
    taken.add(name)


def _check_env(field: str, container: Object, *, serving: bool) -> None:
    for index, variable in enumerate(container.get("env") or ()):
        name = variable.get("name")
        if not name:
            raise InvalidSpec(f"{field}.env[{index}].name", "is required")
        if name in IDENTITY_VARIABLES or (serving and name == "PORT"):
            raise InvalidSpec(f"{field}.env[{index}].name", f"{name} is reserved")


def _check_mounts(field: str, container: Object, volumes: set[str]) -> None:
    for index, mount in enumerate(container.get("volumeMounts") or ()):
        mount_field = f"{field}.volumeMounts[{index}]"
        if (name := mount.get("name")) not in volumes:
            raise InvalidSpec(f"{mount_field}.name", f"no volume is named {quoted(name)}")
        if (path := mount_path(mount)) in _RESERVED_PATHS:
            raise InvalidSpec(f"{mount_field}.mountPath", f"{path} is reserved")
