"""Measures of a value's JSON."""

import hashlib

import msgspec


def json_size(value: object) -> int:
    """In bytes."""
    return len(msgspec.json.encode(value))


def digest(value: object) -> str:
    """A short hash. Ledgers store these, so it must stay the same between releases."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:8]
