"""Certificates in a directory, and a webhook server that uses them."""

import contextlib
import socket
from datetime import timedelta
from types import SimpleNamespace

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509 import CertificateBuilder

from oarlock import times
from oarlock.host.tasks import Tasks
from oarlock.runtime.webhook_server import serving_webhooks
from oarlock.settings import ServiceSettings
from oarlock_issuer.certificates import Pair, new_authority


def new_pair(key_type):
    is_rsa = key_type == "rsa"
    key = (
        rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())
    )
    now, day = times.now(), timedelta(days=1)
    authority = new_authority(now, day)
    name = authority.certificate.subject
    builder = CertificateBuilder(name, name, key.public_key(), 1, now, now + day)
    return Pair(builder.sign(authority.key, hashes.SHA256()), key)


def mount(directory, pair):
    (directory / "tls.crt").write_bytes(pair.certificate_pem)
    (directory / "tls.key").write_bytes(pair.key_pem)
    return pair.certificate


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.asynccontextmanager
async def webhook_server(directory, port, *webhooks):
    service = SimpleNamespace(settings=ServiceSettings(tls_dir=directory), tasks=Tasks())
    async with serving_webhooks(service, f"127.0.0.1:{port}", webhooks):
        yield
    await service.tasks.close()
