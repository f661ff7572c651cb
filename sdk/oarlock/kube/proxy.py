"""Connecting to the API server, through a proxy where kubectl would use one."""

import ipaddress
import ssl
from collections.abc import Mapping
from typing import Any

import aiohttp
import aiohttp_socks
from yarl import URL

from oarlock.errors import InvalidInput, describe

CONNECTION_ERRORS = (
    aiohttp.ClientError,
    OSError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)

_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(server: URL, proxy_url: str, environ: Mapping[str, str]) -> str | None:
    """The cluster's `proxy-url`, else what HTTPS_PROXY, HTTP_PROXY and NO_PROXY say."""
    source = "proxy-url"
    if not proxy_url:
        exempt = variable(environ, "NO_PROXY").lower().split(",")
        if is_local(server) or any(exempts(entry.strip(), server) for entry in exempt):
            return None
        source = f"{server.scheme.upper()}_PROXY"
        if not (given := variable(environ, source)):
            return None
        proxy_url = given if "://" in given else f"http://{given}"
    try:
        url = URL(proxy_url)
        if url.scheme in _SCHEMES and url.host:
            return proxy_url
    except ValueError:
        pass
    # The URL is not quoted, since it may hold a password.
    raise InvalidInput(f"{source} is not a URL that begins with http://, https:// or socks5://")


def variable(environ: Mapping[str, str], name: str) -> str:
    """Proxy variables are spelt in either case."""
    return (environ.get(name) or environ.get(name.lower()) or "").strip()


def is_local(server: URL) -> bool:
    address = _address(server.host or "")
    return address.is_loopback if address else server.host == "localhost"


def is_socks(proxy: str | None) -> bool:
    return bool(proxy and URL(proxy).scheme.startswith("socks"))


def connector(proxy: str | None) -> aiohttp.TCPConnector:
    """With no cap on connections, so that watches can never starve a Lease renewal."""
    if not is_socks(proxy):
        return aiohttp.TCPConnector(limit=0)
    url = URL(proxy or "")
    return aiohttp_socks.ProxyConnector(
        url.host or "",
        url.port or 1080,
        username=url.user,
        password=url.password,
        rdns=True,
        limit=0,
    )


def tls_context(proxy: str | None, server_name: str) -> ssl.SSLContext:
    """A bare client context that checks `server_name`, if there is one, also through SOCKS."""

    class ForServerName(ssl.SSLContext):
        # The SOCKS connector ignores a request's `server_hostname`.
        def wrap_bio(self, incoming: Any, outgoing: Any, *_: Any, **__: Any) -> ssl.SSLObject:
            return super().wrap_bio(incoming, outgoing, server_hostname=server_name)

    context = ForServerName if server_name and is_socks(proxy) else ssl.SSLContext
    return context(ssl.PROTOCOL_TLS_CLIENT)


def cause_of(error: Exception) -> str:
    """One of CONNECTION_ERRORS in a few words."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, aiohttp.ClientHttpProxyError):  # its text has the proxy's password
        return f"the proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    return "connection refused" if isinstance(error, ConnectionRefusedError) else describe(error)


def exempts(entry: str, server: URL) -> bool:
    """Whether one entry of NO_PROXY covers the server: `*`, a network, an address or a domain."""
    host = server.host or ""
    address = _address(host)
    try:
        network = ipaddress.ip_network(entry, strict=False)
        return bool(address and address in network)
    except ValueError:
        pass
    name, colon, port = entry.rpartition(":")
    if not colon:
        name = entry
    elif port != str(server.port):
        return False
    if address:
        return entry == "*" or address == _address(name.strip("[]"))
    domain = name.removeprefix("*")
    if domain.startswith("."):
        return host.endswith(domain)
    return entry == "*" or (bool(name) and f".{host}".endswith(f".{name}"))


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
