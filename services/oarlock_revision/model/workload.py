"""A valid Revision's spec as a pod spec."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from oarlock.keys import Object
from oarlock.objects import labels
from oarlock_revision.model import names
from oarlock_revision.model.containers import (
    DEFAULT_TIMEOUT_SECONDS,
    IDENTITY_VARIABLES,
    NETWORK_HANDLERS,
    PROBES,
    containers_of,
    serving_index,
)

_DEFAULT_PORT = 8080
_DEFAULT_NAMES = {"containers": "user-container", "initContainers": "init-container"}
_WRITABLE_VOLUMES = {"emptyDir", "persistentVolumeClaim", "ephemeral"}
# An allow-list, so that a field which a later CRD adds does not reach a pod unchecked.
_POD_FIELDS = (
    *("affinity", "nodeSelector", "tolerations", "topologySpreadConstraints", "schedulerName"),
    *("priorityClassName", "runtimeClassName", "volumes", "enableServiceLinks"),
    *("serviceAccountName", "automountServiceAccountToken", "imagePullSecrets", "securityContext"),
    *("dnsConfig", "dnsPolicy", "hostAliases", "shareProcessNamespace"),
    *("hostIPC", "hostNetwork", "hostPID"),
)


@dataclass(frozen=True)
class Workload:
    pod: Object
    """The pod spec, with the images as the user wrote them."""
    serving: str
    """The name of the container that takes requests."""
    h2c: bool
    """That container speaks HTTP/2 without TLS."""

    @property
    def images(self) -> dict[str, str]:
        """By container name."""
        return {container["name"]: container["image"] for _, container in containers_of(self.pod)}

    def pinned_pod(self, digests: Mapping[str, str]) -> Object:
        """The pod spec, with each container's digest where it has one."""
        return self.pod | {
            group: [c | {"image": digests.get(c["name"]) or c["image"]} for c in self.pod[group]]
            for group in _DEFAULT_NAMES
        }


def parse_workload(revision: Object) -> Workload:
    spec = revision["spec"]
    index = serving_index(spec)
    declared = (spec["containers"][index].get("ports") or [{}])[0]
    port = declared.get("containerPort") or _DEFAULT_PORT
    pod: Object = {
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": spec.get("timeoutSeconds") or DEFAULT_TIMEOUT_SECONDS,
        "affinity": _spread_over_hosts(revision),
        **_without_unset({name: spec.get(name) for name in _POD_FIELDS}),
    }
    writable = {v["name"] for v in spec.get("volumes") or () if v.keys() & _WRITABLE_VOLUMES}
    for group, containers in _named_containers(spec).items():
        if group == "containers":
            containers[index] = _serving_container(containers[index], port)
        pod[group] = [_with_defaults(c, revision, port, writable) for c in containers]
    return Workload(pod, pod["containers"][index]["name"], declared.get("name") == "h2c")


def _without_unset(fields: Object) -> Object:
    """Without the fields that the API server would take as unset, and perhaps fill in."""
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def _named_containers(spec: Object) -> dict[str, list[Object]]:
    """The containers and the init containers. One without a name gets the first that is free."""
    taken = {container.get("name") for _, container in containers_of(spec)}
    named = {}
    for group, stem in _DEFAULT_NAMES.items():
        containers = spec.get(group) or []
        numbered = (f"{stem}-{number}" for number in itertools.count())
        candidates = itertools.chain([stem] if len(containers) == 1 else [], numbered)
        free = (name for name in candidates if name not in taken)
        named[group] = [c | {"name": c.get("name") or next(free)} for c in containers]
    return named


def _serving_container(container: Object, port: int) -> Object:
    probe = container.get("readinessProbe") or {}
    if not probe.keys() & {"exec", *NETWORK_HANDLERS}:
        probe = probe | {"tcpSocket": {}}
    return container | {
        "ports": [{"name": names.PORT_NAME, "containerPort": port, "protocol": "TCP"}],
        "env": [*container.get("env", ()), {"name": "PORT", "value": str(port)}],
        "readinessProbe": probe,
    }


def _with_defaults(container: Object, revision: Object, port: int, writable: set[str]) -> Object:
    result: Object = {
        "terminationMessagePolicy": "FallbackToLogsOnError",
        **_without_unset(container),
    }
    result.pop("stdin", None)
    result.pop("tty", None)
    result["env"] = [*result.get("env", ()), *_identity_variables(revision)]
    for name in result.keys() & PROBES:
        result[name] = _probe_with_port(result[name], port)
    if mounts := result.get("volumeMounts"):
        result["volumeMounts"] = [
            mount if mount["name"] in writable else mount | {"readOnly": True} for mount in mounts
        ]
    return result


def _identity_variables(revision: Object) -> list[Object]:
    values = (
        revision["metadata"]["name"],
        labels(revision).get(names.SERVING + "configuration", ""),
        labels(revision).get(names.SERVING + "service", ""),
    )
    return [{"name": k, "value": v} for k, v in zip(IDENTITY_VARIABLES, values, strict=True)]


def _probe_with_port(probe: Object, port: int) -> Object:
    result = {name: value for name, value in _without_unset(probe).items() if value != 0}
    for name in result.keys() & NETWORK_HANDLERS:
        handler = _without_unset(result[name])
        # The port is renamed, so its old name means the serving port too.
        if handler.get("port") in (None, 0, "http1", "h2c"):
            handler["port"] = port
        result[name] = handler
    return result


def _spread_over_hosts(revision: Object) -> Object:
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {names.NAME_LABEL: revision["metadata"]["name"]}},
    }
    preferences = [{"weight": 100, "podAffinityTerm": term}]
    return {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}}
