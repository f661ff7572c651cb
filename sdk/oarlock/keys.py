"""Kinds, and the keys that name objects."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

from oarlock import limits
from oarlock.errors import InvalidInput, one_line

Object = dict[str, Any]
"""A Kubernetes object, as plain decoded JSON."""

_KIND = re.compile(r"[A-Za-z][A-Za-z0-9-]*(\.[a-z0-9]([a-z0-9.-]*[a-z0-9])?)?")
_NAMESPACE = re.compile(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?")


@dataclass(frozen=True, slots=True, order=True)
class Kind:
    """A kind of object. Kinds that differ only in version are equal: they are the same objects."""

    name: str
    group: str = ""
    version: str = field(default="", compare=False)
    """The version to speak. Empty means the one the server prefers."""

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, text: str) -> Self:
        """From `Deployment.apps` or `Pod`."""
        if len(text) > limits.KEY_LENGTH or not _KIND.fullmatch(text):
            raise InvalidInput(
                f"malformed kind {one_line(text, 80)!r}: expected Kind.group, "
                "such as Deployment.apps or Pod"
            )
        name, _, group = text.partition(".")
        return cls(name, group)

    @classmethod
    def of(cls, reference: Object) -> Self:
        """The kind of an object, or of a reference with `apiVersion` and `kind`."""
        group, _, version = reference.get("apiVersion", "").rpartition("/")
        return cls(reference["kind"], group, version)

    def __str__(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name


class Key(NamedTuple):
    """Names one object: `namespace/Kind.group/name`."""

    namespace: str
    kind: Kind
    name: str

    @classmethod
    def parse(cls, text: str, main_kind: Kind | None = None) -> "Key":
        """From the full form or, given `main_kind`, from `namespace/name`."""
        if len(text) > limits.KEY_LENGTH:
            raise InvalidInput(
                f"a key of {len(text)} characters is over the limit of {limits.KEY_LENGTH}"
            )
        parts = text.split("/")
        if len(parts) == 2 and main_kind:
            parts.insert(1, str(main_kind))
        if not (
            len(parts) == 3
            and _NAMESPACE.fullmatch(parts[0])
            and _KIND.fullmatch(parts[1])
            and is_name(parts[2])
        ):
            short = f", or namespace/name for a {main_kind.name}" if main_kind else ""
            raise InvalidInput(
                f"malformed key {text[:80]!r}: expected namespace/Kind.group/name{short}"
            )
        kind = Kind.parse(parts[1])
        return cls(parts[0], main_kind if main_kind and kind == main_kind else kind, parts[2])

    @classmethod
    def of(cls, obj: Object) -> "Key":
        """The key of an object."""
        metadata = obj["metadata"]
        return cls(metadata.get("namespace", ""), Kind.of(obj), metadata.get("name", ""))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"


def is_name(text: str) -> bool:
    """Whether an object of some kind could have this name."""
    return text not in ("", ".", "..") and "/" not in text and text.isprintable()


def is_namespace(text: str) -> bool:
    """Whether a namespace could have this name."""
    return bool(text and _NAMESPACE.fullmatch(text))


CONFIG_MAP = Kind("ConfigMap", "", "v1")
DEPLOYMENT = Kind("Deployment", "apps", "v1")
ENDPOINT_SLICE = Kind("EndpointSlice", "discovery.k8s.io", "v1")
EVENT = Kind("Event", "", "v1")
HPA = Kind("HorizontalPodAutoscaler", "autoscaling", "v2")
LIMIT_RANGE = Kind("LimitRange", "", "v1")
MUTATING_WEBHOOKS = Kind("MutatingWebhookConfiguration", "admissionregistration.k8s.io", "v1")
NAMESPACE = Kind("Namespace", "", "v1")
POD = Kind("Pod", "", "v1")
SECRET = Kind("Secret", "", "v1")
SERVICE = Kind("Service", "", "v1")
