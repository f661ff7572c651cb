"""Which hosts and addresses a request may go to."""

import enum
import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator
from yarl import URL

from oarlock.errors import InvalidInput, OarlockError
from oarlock.settings import Commas


class EgressDenied(OarlockError):
    """The policy forbids this destination. Nothing was sent."""


class AddressClass(enum.Enum):
    LINK_LOCAL = "link-local or metadata"
    LOOPBACK = "loopback"
    PRIVATE = "private"
    """Any other address that the internet does not route."""


_METADATA = frozenset(
    map(
        ipaddress.ip_address,
        # The cloud metadata services that lie outside the link-local ranges.
        ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254"),
    )
)
_CARRY_IPV4 = tuple(map(ipaddress.IPv6Network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))
_HOST_ENTRY = re.compile(
    r"(?P<host>\*|(\*\.)?[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?|\[[0-9a-f:.]+\])(:(?P<port>[0-9]{1,5}))?"
)


def classify(address: str) -> AddressClass | None:
    """The class of an IP address, or of the IPv4 address inside it. None if it is public."""
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address) and not ip.is_loopback:
        wrapped = any(ip in network for network in _CARRY_IPV4)
        ip = ipaddress.IPv4Address(ip.packed[-4:]) if wrapped else ip.sixtofour or ip
    if ip.is_link_local or ip in _METADATA:
        return AddressClass.LINK_LOCAL
    if ip.is_loopback or ip.is_unspecified:
        return AddressClass.LOOPBACK
    site_local = isinstance(ip, ipaddress.IPv6Address) and ip.is_site_local
    if site_local or ip.is_multicast or ip.is_reserved or not ip.is_global:
        return AddressClass.PRIVATE
    return None


def _host_entry(text: str) -> str:
    if not _HOST_ENTRY.fullmatch(text.lower()):
        raise InvalidInput(
            f"{text[:80]!r} is not a host such as example.com, example.com:8443 or *.example.com"
        )
    return text.lower()


Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host_entry)], ...], Commas]
"""The type of a setting that holds an allow-list."""


@dataclass(frozen=True)
class Policy:
    """Where requests may go."""

    refuse: frozenset[AddressClass] = frozenset({AddressClass.LINK_LOCAL})
    allowed_hosts: Sequence[str] = ()
    """Empty means any host. An entry is `host`, `*.domain` or `*`, with an optional `:port`.

    A host that is named in full is the operator's own choice, so `refuse` does not apply to it.
    """

    def check_host(self, host: str, port: int) -> None:
        host = host.lower().rstrip(".")
        if self.allowed_hosts and not any(
            pattern == host or (pattern.startswith("*") and host.endswith(pattern[1:]))
            for pattern in self._patterns(port)
        ):
            raise EgressDenied(f"the host {host} (port {port}) is not on the operator's allow-list")

    def check_address(self, host: str, port: int, address: str) -> None:
        """`address` is what `host` resolved to. Users read the error, so it leaves that out."""
        found = classify(address)
        if found and found in self.refuse and host.lower().rstrip(".") not in self._patterns(port):
            raise EgressDenied(
                f"the host {host} has a {found.value} address, "
                "and the operator's allow-list does not name it"
            )

    def check_url(self, url: URL) -> None:
        """All that can be checked before resolving the name."""
        if url.scheme not in ("http", "https") or not url.raw_host or not url.port:
            raise EgressDenied("the URL is not an http or https one with a host")
        self.check_host(url.raw_host, url.port)
        # aiohttp dials these without asking the resolver.
        if ":" in url.raw_host or url.raw_host.replace(".", "").isdigit():
            try:
                self.check_address(url.raw_host, url.port, url.raw_host)
            except ValueError:
                raise EgressDenied(
                    f"{url.raw_host} is not an IP address in its usual form"
                ) from None

    def _patterns(self, port: int) -> list[str]:
        entries = filter(None, map(_HOST_ENTRY.fullmatch, self.allowed_hosts))
        return [
            entry["host"].strip("[]") for entry in entries if int(entry["port"] or port) == port
        ]
