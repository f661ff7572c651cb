"""How much room the summaries take, without a scan each time it is asked."""

import sqlite3
from typing import NamedTuple

from oarlock_observer.store.sql import scalar


class SummarySizes(NamedTuple):
    """In bytes. They are estimates from above."""

    living: int = 0
    gone: int = 0


def size_of(row: str) -> str:
    """SQL for a row's part of the file: its text, its index entries and half-empty pages."""
    key, path, body = (f"length(CAST({row}.{name} AS BLOB))" for name in ("key", "path", "body"))
    return f"2 * (2 * {key} + {path} + {body} + 32)"


def summary_sizes(db: sqlite3.Connection) -> SummarySizes:
    """Only on the writer's connection, whose temporary triggers keep the sums."""
    if not scalar(db, "SELECT 1 FROM sqlite_temp_master WHERE name = 'summary_sizes'"):
        _begin_counting(db)
    rows = db.execute("SELECT bytes FROM summary_sizes ORDER BY is_gone").fetchall()
    return SummarySizes(*(size for (size,) in rows))


def _begin_counting(db: sqlite3.Connection) -> None:
    def count(row: str, sign: str) -> str:
        return (
            f"UPDATE summary_sizes SET bytes = bytes {sign} {size_of(row)} "
            f"WHERE is_gone = ({row}.gone IS NOT NULL);"
        )

    db.execute("CREATE TEMP TABLE summary_sizes (is_gone INTEGER PRIMARY KEY, bytes INTEGER)")
    db.execute("INSERT INTO summary_sizes VALUES (0, 0), (1, 0)")
    db.execute(
        f"UPDATE summary_sizes SET bytes = (SELECT coalesce(sum({size_of('summaries')}), 0) "
        "FROM summaries WHERE (gone IS NOT NULL) = is_gone)"
    )
    add, subtract = count("new", "+"), count("old", "-")
    for change, steps in {"INSERT": add, "UPDATE": subtract + add, "DELETE": subtract}.items():
        db.execute(f"CREATE TEMP TRIGGER on_{change} AFTER {change} ON summaries BEGIN {steps} END")
