"""Each receiver's backlog, throttle windows and dead letters."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from oarlock_observer.model.records import Record, to_line
from oarlock_observer.model.timestamps import MIN_TIME, time_from_column, to_micros
from oarlock_observer.store import extras
from oarlock_observer.store.history import BODY, Filter, Page, read_page
from oarlock_observer.store.sql import insert, scalar


def enqueue(db: sqlite3.Connection, deliveries: Sequence[tuple[str, int]]) -> None:
    """Each is a receiver and a `seq`."""
    insert(db, "OR IGNORE INTO backlog", deliveries)


def repeat_key(record: Record) -> str:
    """To a throttle, records with the same key are repeats of one thing."""
    if record.event:
        return f"{record.event.namespace}/{record.event.name}"
    return f"{record.object.uid}/{record.container}/{record.reason}/{record.type}"


def hold_if_repeat(
    db: sqlite3.Connection, receiver: str, record: Record, window: timedelta
) -> bool:
    """Whether the record is held for the end of an open window, in place of any earlier repeat.

    If it is not, a window opens for its repeats.
    """
    if record.source == "gap":
        return False
    key = repeat_key(record)
    sql = "UPDATE windows SET seq = ? WHERE receiver = ? AND key = ?"
    if db.execute(sql, (record.seq, receiver, key)).rowcount:
        return True
    until = to_micros(record.observed_time + window)
    db.execute("INSERT INTO windows VALUES (?, ?, ?, NULL)", (receiver, key, until))
    return False


def next_window_end(db: sqlite3.Connection, receiver: str) -> datetime | None:
    sql = "SELECT CAST(min(until) AS INTEGER) FROM windows WHERE receiver = ?"
    until = scalar(db, sql, receiver)
    return None if until is None else time_from_column(until) or MIN_TIME


def end_windows(db: sqlite3.Connection, receiver: str, window: timedelta, now: datetime) -> None:
    """End the windows that are due. One that held a repeat sends it, and begins again."""
    # One that ends later than a new one would is damaged, or from a longer throttle.
    due = "receiver = :receiver AND (until <= :now OR until > :until)"
    values = {"receiver": receiver, "now": to_micros(now), "until": to_micros(now + window)}
    for sql in (
        f"DELETE FROM windows WHERE {due} AND seq IS NULL",
        f"INSERT OR IGNORE INTO backlog SELECT receiver, seq FROM windows WHERE {due}",
        f"UPDATE windows SET seq = NULL, until = :until WHERE {due}",
    ):
        db.execute(sql, values)


def pending(
    db: sqlite3.Connection, receiver: str, size: int, *, now: datetime
) -> tuple[list[Record], str]:
    """The head of the backlog, and the sink's position as it was last committed."""
    rows = "FROM backlog CROSS JOIN records USING (seq) WHERE receiver = ? ORDER BY seq"
    records = read_page(
        db, db.execute(f"SELECT {BODY}, seq {rows}", (receiver,)), size, now
    ).records
    position = "SELECT CAST(position AS TEXT) FROM receivers WHERE receiver = ?"
    return records, scalar(db, position, receiver) or ""


def save_result(
    db: sqlite3.Connection,
    receiver: str,
    *,
    delivered: Sequence[int],
    refused: Mapping[int, str],
    position: str,
    now: datetime,
) -> None:
    """Take records off the backlog, together with the position that the sink has reached."""
    db.execute(
        "DELETE FROM backlog WHERE receiver = ? AND seq IN (SELECT value FROM json_each(?))",
        (receiver, str([*delivered, *refused])),
    )
    extras.forget_delivered(db, receiver, delivered)
    for seq, error in refused.items():
        add_dead_letter(db, seq, receiver, error, now)
    db.execute(
        "INSERT INTO receivers (receiver, position, delivered) VALUES (?, ?, ?) "
        "ON CONFLICT (receiver) DO UPDATE "
        "SET position = excluded.position, delivered = delivered + excluded.delivered",
        (receiver, position, len(delivered)),
    )


def keep_positions_of(db: sqlite3.Connection, receivers: Sequence[str]) -> None:
    """Forget the position of every other receiver."""
    db.execute(
        "UPDATE receivers SET position = '' "
        "WHERE position != '' AND receiver NOT IN (SELECT value FROM json_each(?))",
        (to_line(receivers),),
    )


def add_dead_letter(
    db: sqlite3.Connection,
    seq: int,
    receiver: str,
    error: str,
    now: datetime,
    change: bytes | None = None,
) -> None:
    db.execute(
        "REPLACE INTO dead_letters SELECT seq, ?, ?, ?, ? FROM records WHERE seq = ?",
        (receiver, to_micros(now), error, change, seq),
    )


def _dead_letters_sql(where: Filter, receiver: str, id_: bytes = b"") -> tuple[str, dict[str, Any]]:
    """The FROM and WHERE that select these dead letters, and the values that they name."""
    condition, values = where.sql()
    return (
        f"FROM dead_letters AS letter CROSS JOIN records USING (seq) WHERE {condition} "
        "AND :receiver IN ('', receiver) AND :id IN (x'', id)",
        {**values, "receiver": receiver, "id": id_},
    )


def dead_letters(
    db: sqlite3.Connection,
    where: Filter,
    receiver: str,
    size: int,
    after: tuple[int, int],
    *,
    now: datetime,
) -> Page:
    """The extras are a receiver, an error and a time, then the two numbers that order them."""
    letters, values = _dead_letters_sql(where, receiver)
    rows = db.execute(
        f"SELECT {BODY}, seq, receiver, error, letter.time, seq, letter.rowid {letters} "
        "AND seq >= :seq AND (seq, letter.rowid) > (:seq, :row) ORDER BY seq, letter.rowid",
        {**values, "seq": after[0], "row": after[1]},
    )
    return read_page(db, rows, size, now)


def requeue(
    db: sqlite3.Connection, where: Filter, receivers: Iterable[str], id_: bytes = b""
) -> int:
    """Put dead letters back on their receivers' backlogs. Returns how many."""
    count = 0
    for receiver in receivers:
        letters, values = _dead_letters_sql(where, receiver, id_)
        db.execute(f"INSERT OR IGNORE INTO backlog SELECT receiver, seq {letters}", values)
        sql = f"DELETE FROM dead_letters WHERE rowid IN (SELECT letter.rowid {letters})"
        count += db.execute(sql, values).rowcount
    return count


def take_unreadable(
    db: sqlite3.Connection, where: Filter, id_: bytes
) -> Iterator[tuple[str, bytes]]:
    """Remove the changes that could not be read, and give each one's kind and itself."""
    letters, values = _dead_letters_sql(where, "", id_)
    sql = f"SELECT seq, kind {letters} AND receiver = '' ORDER BY seq"
    for seq, kind in db.execute(sql, values).fetchall():
        letter = "FROM dead_letters WHERE seq = ? AND receiver = ''"
        change = scalar(db, f"SELECT CAST(change AS BLOB) {letter}", seq) or b""
        db.execute(f"DELETE {letter}", (seq,))
        yield kind, change


@dataclass
class ReceiverCounts:
    """Status shows these under their field names."""

    backlog: int = 0
    held: int = 0
    """Repeats that await the end of a throttle window."""
    dead_letters: int = 0
    delivered: int = 0
    pruned: int = 0
    """Records that retention took before they were delivered."""


def receiver_counts(db: sqlite3.Connection) -> dict[str, ReceiverCounts]:
    """By receiver, configured or not. The empty name has the changes that could not be read."""
    found: dict[str, ReceiverCounts] = {}
    for field, count, table in (
        ("backlog", "count(*)", "backlog"),
        ("held", "count(seq)", "windows"),
        ("dead_letters", "count(*)", "dead_letters"),
        ("delivered", "delivered", "receivers"),
        ("pruned", "pruned", "receivers"),
    ):
        for name, number in db.execute(f"SELECT receiver, {count} FROM {table} GROUP BY receiver"):
            setattr(found.setdefault(name, ReceiverCounts()), field, number)
    return found
