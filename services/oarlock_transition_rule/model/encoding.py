"""Measures of a value's JSON, and how times are written in it."""

import hashlib
from datetime import UTC, datetime

import msgspec

from oarlock.times import format_time


def json_size(value: object) -> int:
    """In bytes."""
    return len(msgspec.json.encode(value))


def timestamp(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))


def digest(value: object) -> str:
    """A short hash. Ledgers store these, so it must stay the same between releases."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:8]
