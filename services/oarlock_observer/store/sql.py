"""Small helpers for statements and rows."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

DECODE_ERRORS = (msgspec.DecodeError, ValueError, RecursionError)
"""What decoding a damaged row can raise."""

_ROWS_PER_STATEMENT = 64


def insert(
    db: sqlite3.Connection, into: str, rows: Sequence[Sequence[Any]], then: str = ""
) -> None:
    """Many rows a statement. Each statement gives up the GIL, and must queue to get it back."""
    for placeholders, chunk in chunks(rows):
        tuples = placeholders.replace("?", f"({','.join('?' * len(rows[0]))})")
        db.execute(f"INSERT {into} VALUES {tuples} {then}", [cell for row in chunk for cell in row])


def chunks(values: Sequence[T]) -> Iterator[tuple[str, Sequence[T]]]:
    """Parts small enough for one statement, each with its `?,?,...`."""
    start = 0
    while start < len(values):
        # Few distinct sizes, so that the compiled statements stay cached.
        size = min(_ROWS_PER_STATEMENT, 1 << ((len(values) - start).bit_length() - 1))
        yield ",".join("?" * size), values[start : start + size]
        start += size


def scalar(db: sqlite3.Connection, sql: str, *values: object) -> Any:
    """The first column of the first row, or None."""
    rows = db.execute(sql, values).fetchall()
    return rows[0][0] if rows else None


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
