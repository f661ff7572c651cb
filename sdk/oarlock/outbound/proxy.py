"""Which requests go through an egress proxy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from yarl import URL

from oarlock.errors import InvalidInput
from oarlock.kube.proxy import exempts, is_local, variable


@dataclass(frozen=True)
class Proxy:
    """A proxy for each scheme. Loopback and the names of a cluster's Services are never proxied."""

    http: URL | None = field(default=None, repr=False)
    https: URL | None = field(default=None, repr=False)
    exempt: Sequence[str] = ()
    """More to reach directly, spelt as in NO_PROXY."""

    @classmethod
    def at(cls, url: str, exempt: Sequence[str] = (), *, source: str = "the proxy") -> Self:
        """One proxy for both schemes. Raises InvalidInput, which names `source` and not the URL."""
        parsed = _parse(url, source)
        return cls(parsed, parsed, exempt)

    @classmethod
    def from_variables(cls, environ: Mapping[str, str], exempt: Sequence[str] = ()) -> Self:
        """From HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Raises InvalidInput."""
        http, https = (_parse(variable(environ, n), n) for n in ("HTTP_PROXY", "HTTPS_PROXY"))
        return cls(http, https, (*exempt, *variable(environ, "NO_PROXY").split(",")))

    def for_url(self, url: URL) -> URL | None:
        """The proxy that a request must use, if any."""
        if is_local(url) or _is_service(url.host or ""):
            return None
        if any(exempts(entry.strip().lower(), url) for entry in self.exempt):
            return None
        return self.https if url.scheme == "https" else self.http

    def secrets(self) -> list[str]:
        """The passwords in its URLs."""
        return [url.password for url in (self.http, self.https) if url and url.password]


def _parse(text: str, source: str) -> URL | None:
    if not (text := text.strip()):
        return None
    try:
        url = URL(text if "://" in text else f"http://{text}")
        # With a path, it is likely that a `/` in the password has moved that into the host.
        plain = url.path == "/" and not (url.query_string or url.fragment)
        if url.scheme in ("http", "https") and url.host and url.port and plain:
            return url
    except ValueError:
        pass
    # The URL is not quoted, since it may hold a password.
    raise InvalidInput(
        f"{source} is not a URL such as http://proxy.example.com:3128; "
        "percent-encode any punctuation in its password"
    )


def _is_service(host: str) -> bool:
    """Such as `loki`, `loki.logs.svc` or `loki.logs.svc.cluster.local`."""
    labels = host.rstrip(".").split(".")
    one_word = len(labels) == 1 and ":" not in host
    return one_word or labels[-1] == "svc" or labels[-2:] == ["cluster", "local"]
