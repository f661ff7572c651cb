"""What the CA and each server's Secret should hold now.

A CA is replaced in three steps, so that nobody ever meets a certificate that they do not trust:
trust its successor too; sign with the successor; stop trusting the predecessor. Each step waits
until the one before has been in place everywhere for `trust-delay`.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

from oarlock_issuer.certificates import Pair, issue, new_authority
from oarlock_issuer.settings import IssuerSettings

Files = Mapping[str, bytes]
"""A Secret's data, decoded."""


@dataclass(frozen=True)
class Authorities:
    """The CAs that are trusted, as the CA's Secret holds them."""

    signer: Pair
    successor: Pair | None = None
    predecessor: bytes = b""
    """Its certificate alone: it never signs again."""
    published: datetime | None = None
    """When every Secret and webhook was first seen to agree with this."""

    @classmethod
    def parse(cls, files: Files) -> Self | None:
        signer, successor = _pair(files, "signer"), _pair(files, "successor")
        published = None
        with contextlib.suppress(KeyError, ValueError):
            published = datetime.fromisoformat(files["published"].decode()).astimezone(UTC)
        predecessor = files.get("predecessor.crt", b"")
        return cls(signer, successor, predecessor, published) if signer else None

    def files(self) -> Files:
        files = _files("signer", self.signer)
        if self.successor:
            files |= _files("successor", self.successor)
        if self.predecessor:
            files["predecessor.crt"] = self.predecessor
        if self.published:
            files["published"] = self.published.isoformat().encode()
        return files

    @property
    def bundle(self) -> bytes:
        """Oldest first, so that a change of signer leaves it as it is."""
        successor = self.successor.certificate_pem if self.successor else b""
        return self.predecessor + self.signer.certificate_pem + successor


def advance(held: Authorities | None, now: datetime, settings: IssuerSettings) -> Authorities:
    """Take at most one step."""
    if not held or now >= (held.successor or held.signer).expires:
        return Authorities(new_authority(now, settings.authority_lifetime))
    settled = held.published and now >= held.published + settings.trust_delay
    # One Secret that cannot be written must not make everybody's certificate expire.
    urgent = now >= held.signer.expires - settings.trust_delay
    if held.successor:
        if settled or urgent:
            return Authorities(held.successor, predecessor=held.signer.certificate_pem)
        return held
    # The last replacement should end before the next begins, unless time is running out.
    may_begin = not held.predecessor or now >= held.signer.expires - 2 * settings.trust_delay
    if held.signer.is_due(now, settings.authority_lifetime) and may_begin:
        return Authorities(held.signer, new_authority(now, settings.authority_lifetime))
    if held.predecessor and settled:
        return replace(held, predecessor=b"", published=None)
    return held


def server_files(
    held: Files,
    names: Sequence[str],
    authorities: Authorities,
    now: datetime,
    settings: IssuerSettings,
) -> tuple[Files, datetime]:
    """A server's Secret, and when its certificate expires. A good certificate is kept."""
    pair, lifetime = _pair(held, "tls"), settings.certificate_lifetime
    if not pair or not pair.serves(names, authorities.signer) or pair.is_due(now, lifetime):
        pair = issue(authorities.signer, names, now, lifetime)
    return {**held, **_files("tls", pair), "ca.crt": authorities.bundle}, pair.expires


def _pair(files: Files, name: str) -> Pair | None:
    return Pair.parse(files.get(f"{name}.crt", b""), files.get(f"{name}.key", b""))


def _files(name: str, pair: Pair) -> dict[str, bytes]:
    return {f"{name}.crt": pair.certificate_pem, f"{name}.key": pair.key_pem}
