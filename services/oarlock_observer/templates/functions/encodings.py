"""Sprig's functions for JSON, encodings and hashes."""

import base64
import hashlib
import json
import math
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run
from oarlock_observer.templates.values.json_text import to_json
from oarlock_observer.templates.values.kinds import OwnDict, from_bytes, to_bytes


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number


_DECODER = json.JSONDecoder(
    object_pairs_hook=OwnDict, parse_int=_finite, parse_float=_finite, parse_constant=_finite
)


def _from_json(run: Run, text: str, *, must: bool = False) -> Any:
    """As in Go, every number is a float."""
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        if must:
            raise TemplateError("the text is not JSON") from None
        return None
    run.spend_on(value)
    return value


def _encoder(encode: Callable[[bytes], bytes]) -> Function:
    return Function(lambda text: encode(to_bytes(text)).decode(), str)


def _decoder(name: str, decode: Callable[[bytes], bytes]) -> Function:
    def body(text: str) -> str:
        try:
            return from_bytes(decode(to_bytes(text).translate(None, b"\r\n")))
        except ValueError:
            return f"illegal {name} data"  # Sprig gives its error as the result.

    return Function(body, str)


def _hash(name: str) -> Function:
    return Function(
        lambda text: hashlib.new(name, to_bytes(text), usedforsecurity=False).hexdigest(), str
    )


FUNCTIONS = {
    "toJson": Function(to_json, object),
    "toPrettyJson": Function(partial(to_json, indent=True), object),
    "toRawJson": Function(partial(to_json, escape_html=False), object),
    "fromJson": Function(_from_json, str, needs_run=True),
    "mustFromJson": Function(partial(_from_json, must=True), str, needs_run=True),
    "b64enc": _encoder(base64.b64encode),
    "b32enc": _encoder(base64.b32encode),
    "b64dec": _decoder("base64", partial(base64.b64decode, validate=True)),
    "b32dec": _decoder("base32", base64.b32decode),
    "sha1sum": _hash("sha1"),
    "sha256sum": _hash("sha256"),
    "sha512sum": _hash("sha512"),
    "adler32sum": Function(lambda text: str(zlib.adler32(to_bytes(text))), str),
}
