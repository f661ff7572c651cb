"""Tells a write that the API server refuses from one that may pass when it is tried again."""

from datetime import timedelta

from oarlock import ApiError

RETRY_AFTER_REFUSAL = timedelta(seconds=30)
"""Nothing tells us that a quota has been raised, and a back-off would grow to many minutes."""

_TRANSIENT_CODES = (401, 404, 408, 409, 429)


def is_refusal(error: ApiError) -> bool:
    """As by validation, a quota or an admission policy. A status should name such a cause."""
    return error.code < 500 and error.code not in _TRANSIENT_CODES
