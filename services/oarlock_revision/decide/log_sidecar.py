"""The Fluentd sidecar that ships the files which a container writes under /var/log."""

from collections.abc import Sequence

from oarlock import Object
from oarlock.fields import dig
from oarlock.objects import annotations
from oarlock_revision.decide.limit_ranges import resources_within
from oarlock_revision.model import names
from oarlock_revision.model.errors import InvalidAnnotation, InvalidSpec, quoted
from oarlock_revision.model.validation import containers_of, mount_path
from oarlock_revision.settings import RevisionSettings

SIDECAR = "fluentd-proxy"

_LOG_VOLUME = "varlog"
_CONFIG_VOLUME = "fluentd-config"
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


def is_accepted(revision: Object) -> bool:
    """Whether the Revision takes the sidecar. Raises InvalidSpec if it uses the sidecar's names."""
    choice = annotations(revision).get(names.COLLECT_LOGS, "true")
    if choice not in ("true", "false"):
        raise InvalidAnnotation(names.COLLECT_LOGS, f"must be true or false, not {quoted(choice)}")
    if choice == "false":
        return False
    spec = revision["spec"]
    clashes = [field for field, c in containers_of(spec) if c.get("name") == SIDECAR] + [
        f"spec.volumes[{index}]"
        for index, volume in enumerate(spec.get("volumes") or ())
        if volume["name"] in (_LOG_VOLUME, _CONFIG_VOLUME)
    ]
    if clashes:
        problem = f'is reserved for log collection, unless {names.COLLECT_LOGS} is "false"'
        raise InvalidSpec(f"{clashes[0]}.name", problem)
    return True


def config_data(settings: RevisionSettings) -> dict[str, str]:
    return {_CONFIG_FILE: f"{_PREAMBLE}{settings.log_output_config}\n"}


def with_sidecar(
    pod: Object,
    serving: str,
    revision: Object,
    settings: RevisionSettings,
    limit_ranges: Sequence[Object],
) -> Object:
    config_map = names.Child.LOG_CONFIG.name_for(revision["metadata"]["name"])
    volumes = [*pod.get("volumes", ()), {"name": _CONFIG_VOLUME, "configMap": {"name": config_map}}]
    source = next(container for container in pod["containers"] if container["name"] == serving)
    mounts = source.get("volumeMounts", [])
    logs = next((mount for mount in mounts if mount_path(mount) == "/var/log"), None)
    if not logs:
        logs = {"name": _LOG_VOLUME, "mountPath": "/var/log"}
        mounts = [*mounts, logs]
        volumes.append({"name": _LOG_VOLUME, "emptyDir": {}})
    containers = [c | {"volumeMounts": mounts} if c is source else c for c in pod["containers"]]
    limits = {"cpu": settings.log_sidecar_cpu_limit, "memory": settings.log_sidecar_memory_limit}
    sidecar = {
        "name": SIDECAR,
        "image": settings.log_sidecar_image,
        # Unless it is told, the official image reads only its own sample configuration.
        "args": ["fluentd", "-c", f"{_CONFIG_DIRECTORY}/{_CONFIG_FILE}"],
        "resources": resources_within(limit_ranges, _REQUESTS, limits),
        "securityContext": _security_context(pod, source),
        "env": [
            {"name": "SERVING_NAMESPACE", "value": revision["metadata"]["namespace"]},
            {"name": "SERVING_REVISION", "value": revision["metadata"]["name"]},
            {"name": "SERVING_CONTAINER", "value": serving},
            {"name": "SERVING_POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            # Fluentd reads its configuration once, so a new one has to roll the pods.
            {"name": "CONFIG_HASH", "value": names.fingerprint(config_data(settings))},
        ],
        "volumeMounts": [
            logs | {"mountPath": "/var/log/revisions", "readOnly": True},
            {"name": _CONFIG_VOLUME, "mountPath": _CONFIG_DIRECTORY, "readOnly": True},
        ],
    }
    return pod | {"containers": [*containers, sidecar], "volumes": volumes}


def _security_context(pod: Object, serving: Object) -> Object:
    """Meets any Pod Security level that the pod does, as the user who writes the logs."""
    shared, own = (dig(holder, "securityContext", default={}) for holder in (pod, serving))
    context = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        **{name: own[name] for name in ("runAsUser", "runAsGroup") if name in own},
    }
    if not shared.get("seccompProfile"):
        context["seccompProfile"] = {"type": "RuntimeDefault"}
    if own.get("runAsNonRoot") or shared.get("runAsNonRoot"):
        user = own.get("runAsUser") or shared.get("runAsUser") or _FLUENT_UID
        context |= {"runAsNonRoot": True, "runAsUser": user}
    return context
