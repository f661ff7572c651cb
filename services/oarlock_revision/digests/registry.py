"""Asking a registry which digest a tag stands for.

Errors end up in status, so they never quote a reply or a URL: either could hold a credential.
"""

import hashlib
import re
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import msgspec
from yarl import URL

from oarlock.errors import InvalidInput, OarlockError
from oarlock.outbound import Outbound, Policy, read_capped, url_as_written
from oarlock_revision.digests.images import DIGEST, Image
from oarlock_revision.digests.keyring import Login

_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_MAX_REPLY_BYTES = 4 << 20
"""The size of manifest that registries are asked to accept."""
_MAX_REDIRECTS = 5
_CHALLENGE_PARAMETER = re.compile(r'\b(\w{1,32})\s*=\s*(?:"([^"]*)"|([^\s,]*))')
_VISIBLE_ASCII = re.compile(r"[!-~]+")


class RegistryError(OarlockError):
    """The registry gave no digest."""


class RegistryDenied(RegistryError):
    """The registry wants a login, or a better one."""


class _Token(msgspec.Struct):
    token: str = ""
    access_token: str = ""


@dataclass(frozen=True, repr=False)
class _Reply:
    url: URL
    status: int
    headers: Mapping[str, str]
    challenges: Sequence[str]
    body: bytes

    def require_ok(self) -> None:
        what = f"{self.url.host} answered {self.status}"
        if self.status in (401, 403):
            raise RegistryDenied(f"{what}: access is denied")
        if self.status != 200:
            raise RegistryError(f"{what}: not found" if self.status == 404 else what)


def tls_context(ca_file: Path | None) -> ssl.SSLContext | None:
    """None stands for the system's roots alone."""
    if not ca_file:
        return None
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        raise InvalidInput(f"cannot load registry-ca-file {ca_file}: {error.strerror}") from None
    return context


class RegistryClient:
    def __init__(self, policy: Policy, tls: ssl.SSLContext | None) -> None:
        self._http = Outbound(policy)
        self._tls = tls

    async def close(self) -> None:
        await self._http.close()

    async def digest(self, image: Image, logins: Sequence[Login]) -> str:
        """Of the tag's manifest or index. Tries each login, as the kubelet does, and then none."""
        url = URL(f"https://{image.registry}/v2/{image.repository}/manifests/{image.tag}")
        first = await self._send("HEAD", url, "")
        if first.status in (200, 405):
            return await self._digest_from_reply(first, url, "")
        errors = []
        for basic in [*dict.fromkeys(login.authorization for login in logins), ""]:
            try:
                return await self._digest_with_login(basic, first, image, url.origin())
            except OarlockError as error:
                errors.append(error)
        # "Not found" from a login that works says more than the refusal of one that does not.
        informative = (error for error in errors[:-1] if not isinstance(error, RegistryDenied))
        raise next(informative, errors[0])

    async def _digest_with_login(
        self, basic: str, reply: _Reply, image: Image, registry: URL
    ) -> str:
        """Two rounds, since a token may lead to a redirect whose target has its own challenge."""
        for _ in range(2):
            refusal = reply
            # A login is for the registry that it names.
            login = basic if refusal.url.origin() == registry else ""
            authorization = await self._answer_challenge(refusal, image, login)
            reply = await self._send("HEAD", refusal.url, authorization)
            if reply.status != 401 or reply.url == refusal.url:
                break
        return await self._digest_from_reply(reply, refusal.url, authorization)

    async def _digest_from_reply(self, head: _Reply, url: URL, authorization: str) -> str:
        if head.status != 405:
            head.require_ok()
        if DIGEST.fullmatch(digest := head.headers.get("Docker-Content-Digest", "")):
            return digest
        reply = await self._send("GET", url, authorization)
        reply.require_ok()
        # Otherwise any web page would pin an image that no node can pull.
        if reply.headers.get("Content-Type", "").partition(";")[0] not in _MANIFEST_TYPES:
            raise RegistryError(f"{url.host} did not answer with an image manifest")
        return f"sha256:{hashlib.sha256(reply.body).hexdigest()}"

    async def _answer_challenge(self, refusal: _Reply, image: Image, basic: str) -> str:
        """The Authorization header to try. `basic` is a login's, or empty for none."""
        bearer = next((c for c in refusal.challenges if c.lower().startswith("bearer ")), None)
        if not bearer:
            if not basic:
                refusal.require_ok()
            return basic
        parameters = _CHALLENGE_PARAMETER.findall(bearer)
        given = {name.lower(): quoted or bare for name, quoted, bare in parameters}
        # The challenge's scopes come first: some token services read only one.
        scopes = [*given.get("scope", "").split(), f"repository:{image.repository}:pull"]
        query = [("scope", scope) for scope in dict.fromkeys(scopes)]
        if service := given.get("service"):
            query.append(("service", service))
        realm = _https_url(refusal.url, given.get("realm", "")).update_query(query)
        reply = await self._send("GET", realm, basic, accept=["application/json"])
        reply.require_ok()
        try:
            issued = msgspec.json.decode(reply.body, type=_Token)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            issued = _Token()
        if not _VISIBLE_ASCII.fullmatch(token := issued.token or issued.access_token):
            raise RegistryError(f"{realm.host} did not answer with a token")
        return f"Bearer {token}"

    async def _send(
        self, method: str, url: URL, authorization: str, accept: Sequence[str] = _MANIFEST_TYPES
    ) -> _Reply:
        """Follows redirects, each under the address rules. A credential stays with its origin."""
        origin = url.origin()
        for _ in range(_MAX_REDIRECTS + 1):
            headers = {"Accept": ", ".join(accept)}
            if authorization and url.origin() == origin:
                headers["Authorization"] = authorization
            reply = await self._send_once(method, url, headers)
            if reply.status not in (301, 302, 303, 307, 308):
                return reply
            url = _https_url(url, reply.headers.get("Location", ""))
        raise RegistryError(f"{origin.host} redirected more than {_MAX_REDIRECTS} times")

    async def _send_once(self, method: str, url: URL, headers: Mapping[str, str]) -> _Reply:
        try:
            async with self._http.request(method, url, tls=self._tls, headers=headers) as response:
                body = b""
                if response.status == 200:
                    body = await read_capped(response, _MAX_REPLY_BYTES)
                challenges = response.headers.getall("WWW-Authenticate", ())
                return _Reply(url, response.status, response.headers, challenges, body)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise RegistryError(f"{url.host} {_describe_failure(error)}") from None


def _https_url(source: URL, target: str) -> URL:
    """Where a reply points, if that is HTTPS."""
    try:
        # Encoding the path or the query anew would break a signature.
        url = source.join(url_as_written(target)).with_user(None)
        if target and url.scheme == "https" and url.host and url.port:
            return url
    except ValueError:
        pass
    raise RegistryError(f"{source.host} pointed at something other than an HTTPS URL")


def _describe_failure(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "has a certificate that is not trusted (see the setting registry-ca-file)"
        case aiohttp.ClientSSLError():
            return "does not speak TLS, which is required"
        case aiohttp.ClientConnectorDNSError():
            return "has no address in DNS"
        case aiohttp.ClientConnectorError():
            return "accepts no connection"
    return f"gave no usable answer ({type(error).__name__})"
