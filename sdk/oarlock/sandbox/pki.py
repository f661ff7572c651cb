"""The sandbox's keys. They are elliptic-curve keys, which take no time to make."""

import ipaddress
import secrets
from datetime import timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from oarlock import times
from oarlock.sandbox.ports import HOST

USERS = ("admin", "kube-controller-manager", "kube-scheduler", "nodes")


def create_pki(directory: Path) -> None:
    """Write a CA, a loopback certificate, a token-signing key and tokens, unless they exist."""
    if (directory / "tokens.csv").exists():
        return
    directory.mkdir(mode=0o700, exist_ok=True)
    authority, server, signer = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    loopback = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address(HOST))]
    files = {
        "ca.crt": _certificate(authority, authority, x509.BasicConstraints(True, None)),
        "tls.crt": _certificate(server, authority, x509.SubjectAlternativeName(loopback)),
        "tls.key": _pem(server),
        "service-accounts.key": _pem(signer),
        "tokens.csv": "".join(
            f"{secrets.token_hex(24)},{user},{user},system:masters\n" for user in USERS
        ).encode(),
    }
    for name, content in files.items():
        (directory / name).write_bytes(content)


def static_token(directory: Path, user: str) -> str:
    rows = (line.split(",") for line in (directory / "tokens.csv").read_text().splitlines())
    return next(token for token, name, *_ in rows if name == user)


def _certificate(
    key: ec.EllipticCurvePrivateKey,
    authority: ec.EllipticCurvePrivateKey,
    extension: x509.ExtensionType,
) -> bytes:
    def name(of: ec.EllipticCurvePrivateKey) -> x509.Name:
        common = "oarlock-sandbox-ca" if of is authority else "localhost"
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common)])

    return (
        x509.CertificateBuilder()
        .subject_name(name(key))
        .issuer_name(name(authority))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(times.now() - timedelta(days=1))
        .not_valid_after(times.now() + timedelta(days=3650))
        .add_extension(extension, critical=key is authority)
        .sign(authority, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
