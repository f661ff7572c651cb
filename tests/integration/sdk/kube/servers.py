"""Loopback servers that say who called them, and proxies that lead only to those."""

import asyncio
import contextlib
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

from tests.support.background import Background

BEHIND_PROXY = "cluster.invalid"
"""A name that only the proxies know."""


class Pair(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def certificate_pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def key_pem(self):
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()


def issue(name, issuer=None, *, authority=False, hosts=()):
    key, subject = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={name}"),
    )
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        datetime.now(UTC) - timedelta(days=1),
        datetime.now(UTC) + timedelta(days=1),
    ).add_extension(x509.BasicConstraints(authority, None), critical=True)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    return Pair(builder.sign(issuer.key if issuer else key, SHA256()), key)


class Servers(Background):
    def __init__(self, directory):
        super().__init__()
        self.root = issue("root", authority=True)
        self.intermediate = issue("intermediate", self.root, authority=True)
        self.client = issue("holder", self.root)
        self.refused_tokens = set()
        self.busy = []
        """The next answers, each a status with its Retry-After."""
        self.proxied = []
        """For each connection through a proxy: the protocol, and the host that was asked for."""
        self._runners, self._listeners = [], []
        hosts = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName(BEHIND_PROXY)]
        leaf = issue("server", self.intermediate, hosts=hosts)
        chain = directory / "server.pem"
        chain.write_text(leaf.certificate_pem + self.intermediate.certificate_pem + leaf.key_pem)
        self._tls = ssl.create_default_context(
            ssl.Purpose.CLIENT_AUTH, cadata=self.root.certificate_pem
        )
        self._tls.load_cert_chain(chain)
        self._tls.verify_mode = ssl.CERT_OPTIONAL
        self._ports = {name: self.run(self._serve(name)) for name in ("dev", "prod", "pod")}
        self.http_proxy = f"http://127.0.0.1:{self.run(self._listen(self._connect))}"
        self.socks_proxy = f"socks5://127.0.0.1:{self.run(self._listen(self._socks))}"

    def port(self, name):
        return self._ports[name]

    def url(self, name):
        return f"https://127.0.0.1:{self._ports[name]}"

    def close(self):
        for listener in self._listeners:
            self.call(listener.close)
        for runner in self._runners:
            self.run(runner.cleanup())
        super().close()

    async def _serve(self, name):
        async def who(request):
            authorization = request.headers.get("Authorization", "")
            if authorization.removeprefix("Bearer ") in self.refused_tokens:
                return web.Response(status=401)
            if self.busy:
                status, seconds = self.busy.pop(0)
                return web.Response(
                    status=status, headers={"Retry-After": seconds} if seconds else {}
                )
            certificate = request.transport.get_extra_info("peercert")
            headers = [(header.lower(), value) for header, value in request.headers.items()]
            seen = {
                "server": name,
                "path": request.path,
                "authorization": authorization,
                "certificate": certificate["subject"][0][0][1] if certificate else "",
                "as": sorted(f"{h}: {v}" for h, v in headers if h.startswith("impersonate-")),
            }
            return web.json_response(seen)

        app = web.Application()
        app.router.add_get("/{path:.*}", who)
        self._runners.append(runner := web.AppRunner(app, shutdown_timeout=0.1))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        return runner.addresses[0][1]

    async def _listen(self, handshake):
        async def accept(reader, writer):
            await handshake(reader, writer)
            upstream = await asyncio.open_connection("127.0.0.1", self._ports["dev"])
            await asyncio.gather(_copy(reader, upstream[1]), _copy(upstream[0], writer))

        self._listeners.append(listener := await asyncio.start_server(accept, "127.0.0.1", 0))
        return listener.sockets[0].getsockname()[1]

    async def _connect(self, reader, writer):
        target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        self.proxied.append(("http", target.rpartition(":")[0]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")

    async def _socks(self, reader, writer):
        _, methods = await reader.readexactly(2)
        await reader.readexactly(methods)
        writer.write(b"\x05\x00")
        *_, length = await reader.readexactly(5)  # the address is a name
        self.proxied.append(("socks", (await reader.readexactly(length + 2))[:-2].decode()))
        writer.write(b"\x05\x00\x00\x01" + bytes(6))


async def _copy(reader, writer):
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
    writer.close()
