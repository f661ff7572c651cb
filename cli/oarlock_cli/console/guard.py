"""Who may use the console: a browser on this machine that was given the secret."""

import asyncio
import re
import secrets
from http import HTTPStatus

from aiohttp import web

from oarlock_cli.console.problems import Problem

SECRET_PARAMETER = "secret"
STATIC_PATH = "/static/"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, a browser would send a form's Origin as "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# Any port will do, since the near end of an SSH tunnel may have another.
_LOOPBACK_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::([0-9]{1,5}))?")

_FOREIGN_HOST = Problem(
    "Wrong host name",
    "The console answers only to 127.0.0.1 and localhost. From another machine, use `ssh -L`.",
    HTTPStatus.MISDIRECTED_REQUEST,
)
_FOREIGN_ORIGIN = Problem(
    "Request from another site",
    "The console takes requests only from its own pages.",
    HTTPStatus.FORBIDDEN,
)
_NO_SECRET = Problem(
    "Open the address from your terminal",
    "`oarlock ui` printed an address that ends in a secret. Open it once in this browser. "
    "The secret changes each time the command starts.",
    HTTPStatus.UNAUTHORIZED,
)


class Guard:
    def __init__(self) -> None:
        self.secret = secrets.token_urlsafe(24)
        # Not the secret itself, which stays in the browser's history.
        self._cookie = secrets.token_urlsafe(24)
        self.admitted = asyncio.Event()
        """Set once a browser has been given the cookie."""

    def refusal(self, request: web.Request) -> Problem | None:
        if not _LOOPBACK_HOST.fullmatch(request.headers.get("Host", "")):
            return _FOREIGN_HOST
        if _is_from_another_origin(request):
            return _FOREIGN_ORIGIN
        is_known = (
            request.path.startswith(STATIC_PATH)  # the refusal needs its style too
            or self._has_secret(request)
            or _same(request.cookies.get(_cookie_name(request), ""), self._cookie)
        )
        return None if is_known else _NO_SECRET

    def admission(self, request: web.Request) -> web.Response | None:
        """For an address with a secret, the cookie and the same address without it."""
        if request.method != "GET" or SECRET_PARAMETER not in request.query:
            return None
        address = request.rel_url.without_query_params(SECRET_PARAMETER).raw_path_qs
        response = redirect(address)
        if self._has_secret(request):
            # Strict would lock out a link from a chat or a runbook.
            response.set_cookie(_cookie_name(request), self._cookie, httponly=True, samesite="Lax")
            self.admitted.set()
        return response

    def _has_secret(self, request: web.Request) -> bool:
        given = request.query.get(SECRET_PARAMETER, "")
        return request.method == "GET" and _same(given, self.secret)


def redirect(address: str) -> web.Response:
    """Always within the console: a browser takes what follows two slashes for a host."""
    location = "/" + address.lstrip("/\\")
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})


def _is_from_another_origin(request: web.Request) -> bool:
    """SameSite is not enough: to a browser, every port of this machine is the same site."""
    headers, reads = request.headers, request.method in ("GET", "HEAD")
    own = f"http://{headers['Host']}"
    if headers.get("Origin", own if reads else None) != own:
        return True
    follows_link = reads and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none") and not follows_link


def _cookie_name(request: web.Request) -> str:
    """Cookies ignore ports, so two consoles would otherwise overwrite each other's."""
    host = _LOOPBACK_HOST.fullmatch(request.headers["Host"])
    return f"oarlock-{(host and host[1]) or 80}"


def _same(given: str, expected: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, expected)
