"""Pruning by age and by size, a little at a time so that storing never waits long."""

import sqlite3
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from oarlock_observer.records import micros
from oarlock_observer.store.database import scalar
from oarlock_observer.store.history import head

SUMMARY_AFTERLIFE = timedelta(hours=24)
"""Far longer than any feed can replay, and than an expired Event takes to recur."""

_STEP = 500
_ALWAYS_KEPT = 100
"""Summaries alone can fill a small cap. That must not prune records as they arrive."""
_SLACK_PAGES = 2048
_PAGES_PER_STEP = 256


class Pruned(NamedTuple):
    records: int
    undelivered: Counter[str]
    more: bool


def used_bytes(db: sqlite3.Connection) -> int:
    pages = scalar(db, "PRAGMA page_count") - scalar(db, "PRAGMA freelist_count")
    return int(pages * scalar(db, "PRAGMA page_size"))


def prune_step(db: sqlite3.Connection, now: datetime, age: timedelta, size: int) -> Pruned:
    forgotten = db.execute(
        "DELETE FROM summaries WHERE rowid IN (SELECT rowid FROM summaries WHERE gone < ? LIMIT ?)",
        (micros(now - SUMMARY_AFTERLIFE), _STEP),
    ).rowcount
    through = _last_to_prune(db, micros(now - age), used_bytes(db) - size)
    undelivered = _drop_deliveries(db, through) if through else Counter()
    records = db.execute("DELETE FROM records WHERE seq <= ?", (through,)).rowcount
    return Pruned(records, undelivered, more=_shrink(db) or bool(records or forgotten))


def _last_to_prune(db: sqlite3.Connection, expiry: int, excess: int) -> int:
    through, newest = 0, head(db)
    sql = "SELECT seq, observed, length(body) FROM records ORDER BY seq LIMIT ?"
    for seq, observed, length in db.execute(sql, (_STEP,)):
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
        lost[name] += db.execute(sql, (name, through)).rowcount
    for table in ("dead_letters", "windows"):
        sql = f"SELECT receiver FROM {table} WHERE seq <= ? AND receiver != ''"
        lost.update(receiver for (receiver,) in db.execute(sql, (through,)))
        db.execute(f"DELETE FROM {table} WHERE seq <= ?", (through,))
    db.executemany(
        "INSERT INTO receivers (receiver, pruned) VALUES (?, ?) "
        "ON CONFLICT (receiver) DO UPDATE SET pruned = pruned + excluded.pruned",
        (+lost).items(),
    )
    return +lost


def _shrink(db: sqlite3.Connection) -> bool:
    """Give the volume back what is free, but for the little that new records will soon use."""
    before = scalar(db, "PRAGMA freelist_count")
    for _ in range(min(before - _SLACK_PAGES, _PAGES_PER_STEP)):
        db.execute("PRAGMA incremental_vacuum(1)").fetchall()
    return bool(scalar(db, "PRAGMA freelist_count") < before)
