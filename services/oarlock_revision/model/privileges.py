"""What a Revision must not ask for, since its pods are made with the service's authority."""

from collections.abc import Collection, Iterator

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations
from oarlock_revision.model.containers import containers_of
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.options import Privilege

_HOST_FIELDS: dict[str, Privilege] = {
    "hostNetwork": "host-network",
    "hostPID": "host-pid",
    "hostIPC": "host-ipc",
}
# What the Pod Security level `baseline` allows is no privilege.
_ORDINARY_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
_CONFINED_SELINUX_TYPES = (
    "",
    *("container_t", "container_init_t", "container_kvm_t", "container_engine_t"),
)
# In a security context: the privilege that a field takes, unless it has one of these values.
_CONTEXT_FIELDS: dict[str, tuple[Privilege, tuple[object, ...]]] = {
    "privileged": ("privileged", (False,)),
    "windowsOptions.hostProcess": ("privileged", (False,)),
    "procMount": ("unconfined", ("Default",)),
    "seccompProfile.type": ("unconfined", ("RuntimeDefault", "Localhost")),
    "appArmorProfile.type": ("unconfined", ("RuntimeDefault", "Localhost")),
    "seLinuxOptions.type": ("unconfined", _CONFINED_SELINUX_TYPES),
    "seLinuxOptions.user": ("unconfined", ("",)),
    "seLinuxOptions.role": ("unconfined", ("",)),
}
_APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"


def check_privileges(revision: Object, allowed: Collection[Privilege]) -> None:
    for field, privilege in _requested_privileges(revision):
        if privilege not in allowed:
            raise InvalidSpec(
                field, f"is refused unless the operator adds {privilege} to allowed-privileges"
            )


def _requested_privileges(revision: Object) -> Iterator[tuple[str, Privilege]]:
    """Each with the path of the field that asks for it."""
    spec = revision["spec"]
    for name, privilege in _HOST_FIELDS.items():
        if spec.get(name):
            yield f"spec.{name}", privilege
    for index, volume in enumerate(spec.get("volumes") or ()):
        if volume.get("hostPath") is not None:
            yield f"spec.volumes[{index}].hostPath", "host-path"
    for field, pod_or_container in [("spec", spec), *containers_of(spec)]:
        for name, (privilege, harmless) in _CONTEXT_FIELDS.items():
            if dig(pod_or_container, "securityContext", *name.split(".")) not in (None, *harmless):
                yield f"{field}.securityContext.{name}", privilege
        added = dig(pod_or_container, "securityContext", "capabilities", "add", default=[])
        if not isinstance(added, list) or any(c not in _ORDINARY_CAPABILITIES for c in added):
            yield f"{field}.securityContext.capabilities.add", "capabilities"
        if any(port.get("hostPort") for port in pod_or_container.get("ports") or ()):
            yield f"{field}.ports", "host-network"
    for name, value in annotations(revision).items():
        if name.startswith(_APP_ARMOR_ANNOTATION) and value == "unconfined":
            yield f"metadata.annotations[{name}]", "unconfined"
