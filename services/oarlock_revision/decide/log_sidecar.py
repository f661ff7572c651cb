"""The Fluentd sidecar that ships the files which a container writes under /var/log."""

from collections.abc import Sequence

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import fingerprint
from oarlock_revision.decide.limit_ranges import resources_within
from oarlock_revision.model.containers import mount_path
from oarlock_revision.model.names import (
    LOG_CONFIG_VOLUME,
    LOG_SIDECAR,
    LOG_VOLUME,
    Child,
)
from oarlock_revision.model.options import LogSidecar

_CONFIG_DIRECTORY = "/etc/fluent/config.d"
_CONFIG_FILE = "varlog.conf"
_REQUESTS = {"cpu": "25m", "memory": "64Mi"}
_FLUENT_UID = 999
"""The official image names its user, and the kubelet needs a number to know that it is not root."""
_PREAMBLE = """\
<source>
  @type tail
  path /var/log/revisions/**/*.*
  pos_file /tmp/varlog.pos
  read_from_head true
  path_key file
  tag varlog
  <parse>
    @type none
  </parse>
</source>

<filter varlog>
  @type record_transformer
  <record>
    namespace "#{ENV['SERVING_NAMESPACE']}"
    revision "#{ENV['SERVING_REVISION']}"
    pod "#{ENV['SERVING_POD']}"
    container "#{ENV['SERVING_CONTAINER']}"
  </record>
</filter>

"""


def config_data(sidecar: LogSidecar) -> dict[str, str]:
    return {_CONFIG_FILE: f"{_PREAMBLE}{sidecar.output_config}\n"}


def with_sidecar(
    pod: Object,
    serving_name: str,
    revision: Object,
    sidecar: LogSidecar,
    limit_ranges: Sequence[Object],
) -> Object:
    """The pod spec with the sidecar, which shares the serving container's /var/log."""
    config_map = Child.LOG_CONFIG.name_for(revision["metadata"]["name"])
    config_volume = {"name": LOG_CONFIG_VOLUME, "configMap": {"name": config_map}}
    volumes = [*pod.get("volumes", ()), config_volume]
    serving = next(c for c in pod["containers"] if c["name"] == serving_name)
    mounts = serving.get("volumeMounts", [])
    log_mount = next((mount for mount in mounts if mount_path(mount) == "/var/log"), None)
    if not log_mount:
        log_mount = {"name": LOG_VOLUME, "mountPath": "/var/log"}
        mounts = [*mounts, log_mount]
        volumes.append({"name": LOG_VOLUME, "emptyDir": {}})
    containers = [c | {"volumeMounts": mounts} if c is serving else c for c in pod["containers"]]
    limits = {"cpu": sidecar.cpu_limit, "memory": sidecar.memory_limit}
    fluentd = {
        "name": LOG_SIDECAR,
        "image": sidecar.image,
        # Unless it is told, the official image reads only its own sample configuration.
        "args": ["fluentd", "-c", f"{_CONFIG_DIRECTORY}/{_CONFIG_FILE}"],
        "resources": resources_within(limit_ranges, _REQUESTS, limits),
        "securityContext": _security_context(pod, serving),
        "env": [
            {"name": "SERVING_NAMESPACE", "value": revision["metadata"]["namespace"]},
            {"name": "SERVING_REVISION", "value": revision["metadata"]["name"]},
            {"name": "SERVING_CONTAINER", "value": serving_name},
            {"name": "SERVING_POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            # Fluentd reads its configuration once, so a new one has to roll the pods.
            {"name": "CONFIG_HASH", "value": fingerprint(config_data(sidecar))},
        ],
        "volumeMounts": [
            log_mount | {"mountPath": "/var/log/revisions", "readOnly": True},
            {"name": LOG_CONFIG_VOLUME, "mountPath": _CONFIG_DIRECTORY, "readOnly": True},
        ],
    }
    return pod | {"containers": [*containers, fluentd], "volumes": volumes}


def _security_context(pod: Object, serving: Object) -> Object:
    """Meets any Pod Security level that the pod does, as the user who writes the logs."""
    of_pod = dig(pod, "securityContext", default={})
    of_serving = dig(serving, "securityContext", default={})
    context = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        **{name: of_serving[name] for name in ("runAsUser", "runAsGroup") if name in of_serving},
    }
    if not of_pod.get("seccompProfile"):
        context["seccompProfile"] = {"type": "RuntimeDefault"}
    if of_serving.get("runAsNonRoot") or of_pod.get("runAsNonRoot"):
        user = of_serving.get("runAsUser") or of_pod.get("runAsUser") or _FLUENT_UID
        context |= {"runAsNonRoot": True, "runAsUser": user}
    return context
