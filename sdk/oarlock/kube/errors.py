"""What the API server can answer, without the HTTP library showing through."""

import asyncio
import re

import msgspec

from oarlock.errors import OarlockError, one_line
from oarlock.fields import dig
from oarlock.keys import Object


class Unreachable(OarlockError):
    """No answer came. A write may or may not have happened."""

    was_sent = False
    """The request may have left: the failure was not one of connecting."""


class ApiError(OarlockError):
    """The API server refused a request."""

    def __init__(self, code: int, status: Object, retry_after: float | None = None) -> None:
        self.code = code
        self.reason: str = status.get("reason") or ""
        self.message: str = status.get("message") or f"HTTP {code}"
        self.causes: list[Object] = dig(status, "details", "causes", default=[])
        in_status = dig(status, "details", "retryAfterSeconds")
        self.retry_after: float | None = in_status if retry_after is None else retry_after
        super().__init__(f"the API server answered {code}: {one_line(self.message)}")


class Forbidden(ApiError):
    """403: from RBAC, a quota, or admission."""


class NotFound(ApiError):
    """404."""


class Conflict(ApiError):
    """409: the object exists already, or is no longer the one that the write was meant for."""


class Expired(ApiError):
    """410: a resourceVersion or a page token is too old."""


class Invalid(ApiError):
    """400 or 422: the object or the patch is not acceptable."""


_BY_CODE = {400: Invalid, 403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired, 422: Invalid}


def is_refusal(error: BaseException) -> bool:
    """Whether the API server is up and says no, so that waiting for it would not help."""
    return isinstance(error, ApiError) and error.code in (400, 401, 403, 404, 405, 422)


def may_have_landed(error: BaseException) -> bool:
    """Whether a write that ended in this error may still have taken effect."""
    if isinstance(error, Unreachable):
        return error.was_sent
    timed_out = isinstance(error, ApiError) and error.code == 504
    return timed_out or isinstance(error, asyncio.CancelledError)


def warning_text(header: str) -> str:
    """From a Warning header, which is `299 - "text"`."""
    return re.sub(r"\\(.)", r"\1", header.partition('"')[2].removesuffix('"'))


def from_status(status: Object, code: int = 0, retry_after: float | None = None) -> ApiError:
    code = code or status.get("code") or 500
    causes = dig(status, "details", "causes", default=())
    # A patch that carries another UID is refused as invalid, though it means a lost race.
    if code == 422 and any(cause.get("field") == "metadata.uid" for cause in causes):
        return Conflict(code, status)
    return _BY_CODE.get(code, ApiError)(code, status, retry_after)


def from_response(code: int, body: bytes, retry_after: str | None) -> ApiError:
    try:
        status = msgspec.json.decode(body, type=dict)
    except ValueError:
        status = {"message": body[:200].decode(errors="replace").strip()}
    seconds = float(retry_after) if retry_after and retry_after.isdecimal() else None
    return from_status(status, code, seconds)
