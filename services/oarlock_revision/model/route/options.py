"""The operator's settings that shape a Route, and the hosts and URLs that follow from them."""

import re
from dataclasses import dataclass
from datetime import timedelta

from oarlock.keys import Object, is_namespace
from oarlock.objects import labels
from oarlock_revision.model.errors import quoted
from oarlock_revision.model.names import CLUSTER_LOCAL, VISIBILITY_LABELS

LONGEST_LABEL = 63
"""Of a host name, and so of a core Service's name."""

_LONGEST_HOST = 253
_LONGEST_DOMAIN = _LONGEST_HOST - 2 * (LONGEST_LABEL + 1)
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class GatewayName:
    namespace: str
    name: str
    listener: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "GatewayName":
        """Raises ValueError."""
        namespace, *rest = text.split("/")
        if not (is_namespace(namespace) and len(rest) in (1, 2) and all(map(_is_dns_name, rest))):
            forms = "NAMESPACE/NAME or NAMESPACE/NAME/LISTENER"
            raise ValueError(f"{quoted(text)} is not {forms}, in lower case")
        return cls(namespace, *rest)


@dataclass(frozen=True)
class RouteOptions:
    """`RevisionSettings` describes each."""

    gateway: GatewayName | None
    domain: str
    scheme: str
    cluster_domain: str
    drain_period: timedelta

    def gateway_for(self, route: Object) -> GatewayName | None:
        """The Gateway that publishes this Route, if any does."""
        return None if is_cluster_local(route) else self.gateway

    def public_host(self, route: Object, tag: str = "") -> str:
        return f"{host_name(route, tag)}.{route['metadata']['namespace']}.{self.domain}"

    def address(self, route: Object, tag: str = "") -> str:
        namespace = route["metadata"]["namespace"]
        return f"http://{host_name(route, tag)}.{namespace}.svc.{self.cluster_domain}"

    def url(self, route: Object, tag: str = "") -> str:
        if self.gateway_for(route):
            return f"{self.scheme}://{self.public_host(route, tag)}"
        return self.address(route, tag)


def is_cluster_local(route: Object) -> bool:
    return any(labels(route).get(name) == CLUSTER_LOCAL for name in VISIBILITY_LABELS)


def host_name(route: Object, tag: str = "") -> str:
    """The first label of a host, which also names its core Service and its HTTPRoute."""
    name: str = route["metadata"]["name"]
    return f"{tag}-{name}" if tag else name


def gateway_or_empty(text: str) -> str:
    if text:
        GatewayName.parse(text)
    return text


def domain_or_empty(text: str) -> str:
    return text and checked_domain(text)


def checked_domain(text: str) -> str:
    """It must leave room for any name and namespace before it."""
    if not _is_dns_name(text):
        rule = "lower-case letters, digits, hyphens and dots, with no scheme, port or wildcard"
        raise ValueError(f"{quoted(text)} is not a domain such as example.com: use {rule}")
    if len(text) > _LONGEST_DOMAIN:
        raise ValueError(f"it must be at most {_LONGEST_DOMAIN} characters")
    return text


def _is_dns_name(text: str) -> bool:
    return len(text) <= _LONGEST_HOST and all(map(_DNS_LABEL.fullmatch, text.split(".")))
