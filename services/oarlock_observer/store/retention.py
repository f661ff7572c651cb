"""Pruning by age and by size, a little at a time so that storing never waits long."""

import sqlite3
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from oarlock_observer.model.timestamps import to_micros
from oarlock_observer.store import extras, owners
from oarlock_observer.store.history import last_seq
from oarlock_observer.store.sql import scalar
from oarlock_observer.store.summary_sizes import size_of, summary_sizes

_KEEP_AFTER_DELETION = timedelta(hours=24)
"""Far longer than any feed can replay, and than an expired Event takes to recur."""

_SHARE_OF_SUMMARIES = 0.5
"""Of the size limit, the most that they take from the history. The rest of them comes on top."""
_SHARE_OF_GONE = 0.25
"""In a database that is full, deleted objects are forgotten early until they take no more."""

_ROWS_PER_STEP = 500
_ALWAYS_KEPT = 100
"""Summaries alone can fill a small volume. That must not prune records as they arrive."""
_SLACK_PAGES = 2048
_PAGES_PER_STEP = 256


class PruneResult(NamedTuple):
    records: int
    undelivered: Counter[str]
    """By receiver, the pruned records that it had not taken."""
    more: bool
    """Another step may find work."""
    limit: int
    """The size that the database may have."""


def used_bytes(db: sqlite3.Connection) -> int:
    pages = scalar(db, "PRAGMA page_count") - scalar(db, "PRAGMA freelist_count")
    return int(pages * scalar(db, "PRAGMA page_size"))


def prune_step(
    db: sqlite3.Connection, now: datetime, age: timedelta, size: int, room: int | None = None
) -> PruneResult:
    """`size` is what was asked for, and `room` what the volume can hold, if that is known."""
    forgotten = db.execute(
        "DELETE FROM summaries WHERE rowid IN (SELECT rowid FROM summaries WHERE gone < ? LIMIT ?)",
        (to_micros(now - _KEEP_AFTER_DELETION), _ROWS_PER_STEP),
    ).rowcount
    size = size if room is None else min(size, room)
    if used_bytes(db) > size:
        forgotten += _forget_early(db, summary_sizes(db).gone - int(size * _SHARE_OF_GONE))
    summaries = summary_sizes(db)
    limit = size + max(0, summaries.living + summaries.gone - int(size * _SHARE_OF_SUMMARIES))
    limit = limit if room is None else min(limit, room)
    # No record is pruned for size while there may be more summaries to forget.
    excess = 0 if forgotten >= _ROWS_PER_STEP else used_bytes(db) - limit
    through = _last_to_prune(db, to_micros(now - age), excess)
    undelivered = _drop_deliveries(db, through) if through else Counter()
    records = db.execute("DELETE FROM records WHERE seq <= ?", (through,)).rowcount
    extras.prune(db, through)
    forgotten += owners.prune(db, _ROWS_PER_STEP)
    shrunk = _shrink(db)
    return PruneResult(records, undelivered, bool(shrunk or records or forgotten), limit)


def _forget_early(db: sqlite3.Connection, excess: int) -> int:
    """Free `excess` bytes of summaries, those deleted longest ago first. Returns how many."""
    sql = f"SELECT rowid, {size_of('summaries')} FROM summaries WHERE gone IS NOT NULL"
    rows = []
    for row, size in db.execute(f"{sql} ORDER BY gone LIMIT ?", (_ROWS_PER_STEP,)):
        if excess <= 0:
            break
        rows.append(row)
        excess -= size
    sql = "DELETE FROM summaries WHERE rowid IN (SELECT value FROM json_each(?))"
    return db.execute(sql, (str(rows),)).rowcount


def _last_to_prune(db: sqlite3.Connection, expiry: int, excess: int) -> int:
    """The `seq` through which this step prunes, or 0."""
    through, newest = 0, last_seq(db)
    sql = "SELECT seq, CAST(observed AS INTEGER), length(CAST(body AS BLOB)) FROM records"
    for seq, observed, length in db.execute(f"{sql} ORDER BY seq LIMIT ?", (_ROWS_PER_STEP,)):
        if observed >= expiry and (excess <= 0 or seq > newest - _ALWAYS_KEPT):
            break
        through, excess = seq, excess - length
    return through


def _drop_deliveries(db: sqlite3.Connection, through: int) -> Counter[str]:
    lost: Counter[str] = Counter()
    name = ""
    # One seek for each receiver, since a dead one's backlog may be as long as the history.
    while name := scalar(db, "SELECT min(receiver) FROM backlog WHERE receiver > ?", name):
        sql = "DELETE FROM backlog WHERE receiver = ? AND seq <= ?"
        if count := db.execute(sql, (name, through)).rowcount:
            lost[name] = count
    for table in ("dead_letters", "windows"):
        sql = f"SELECT receiver FROM {table} WHERE seq <= ? AND receiver != ''"
        lost.update(receiver for (receiver,) in db.execute(sql, (through,)))
        db.execute(f"DELETE FROM {table} WHERE seq <= ?", (through,))
    db.executemany(
        "INSERT INTO receivers (receiver, pruned) VALUES (?, ?) "
        "ON CONFLICT (receiver) DO UPDATE SET pruned = pruned + excluded.pruned",
        lost.items(),
    )
    return lost


def _shrink(db: sqlite3.Connection) -> bool:
    """Give the volume back what is free, but for the little that new records will soon use."""
    before = scalar(db, "PRAGMA freelist_count")
    for _ in range(min(before - _SLACK_PAGES, _PAGES_PER_STEP)):
        db.execute("PRAGMA incremental_vacuum(1)").fetchall()
    return bool(scalar(db, "PRAGMA freelist_count") < before)
