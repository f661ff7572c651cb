"""Keeping what a request proved itself with out of an answer that repeats it."""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping

from yarl import URL

HIDDEN = "[hidden]"

_SHORTEST_CREDENTIAL = 4
_SHORTEST_GUESS = 8
"""For what only may be a secret. To hide shorter texts would garble the answer."""


def secrets_of(url: URL, headers: Mapping[str, str], *, path_is_secret: bool) -> set[str]:
    credentials = list(_credentials(url, headers))
    as_sent = [pair.partition("=")[2] for pair in url.raw_query_string.split("&")]
    guesses = [*as_sent, *url.query.values(), *(url.parts if path_is_secret else ())]
    for name, value in headers.items():
        if not name.lower().startswith(("content-", "idempotency-")):
            guesses += value.split()
    return {text for text in credentials if len(text) >= _SHORTEST_CREDENTIAL} | {
        text for text in guesses if len(text) >= _SHORTEST_GUESS
    }


def hide(text: str, secrets: Iterable[str]) -> str:
    """It also finds a secret that is escaped as in a URL, JSON or HTML."""
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)
    pattern = "|".join("".join(map(_spellings, secret)) for secret in longest_first)
    return re.sub(pattern, HIDDEN, text) if pattern else text


def basic_credentials(username: str, password: str) -> str:
    """As they follow `Basic` in the header Authorization."""
    return base64.b64encode(f"{username}:{password}".encode()).decode()


def _credentials(url: URL, headers: Mapping[str, str]) -> Iterator[str]:
    if url.user or url.password:
        yield url.password or url.user or ""
        yield basic_credentials(url.user or "", url.password or "")
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    yield token or scheme
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            yield base64.b64decode(token).decode().partition(":")[2]


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    return rf"(?:(?i:{in_url}|\\u{ord(character):04x})|&#?\w{{2,5}};|\\?{re.escape(character)})"
