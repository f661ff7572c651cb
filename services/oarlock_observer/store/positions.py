"""How far each feed is stored."""

import sqlite3
from datetime import datetime

import msgspec

from oarlock_observer.model.journals import Journals
from oarlock_observer.model.records import WRITES, CompactStruct
from oarlock_observer.model.timestamps import time_from_column
from oarlock_observer.store.sql import DECODE_ERRORS, scalar, to_json


class FeedPosition(CompactStruct):
    cursor: str = ""
    version: str = ""
    """The last resourceVersion."""
    lists: int = 0
    """How many lists have been stored to their end."""
    complete_at: datetime | None = None
    """The last time at which nothing was known to be missing."""
    gap: str = ""
    """Why changes were missed, until the list that makes up for them has ended."""
    key: str = ""
    """The id of the key that made the hashes in its summaries, if they have any."""

    @property
    def listed(self) -> bool:
        return self.lists > 0


def load_position(db: sqlite3.Connection, kind: str) -> FeedPosition:
    body = scalar(db, "SELECT CAST(body AS BLOB) FROM feeds WHERE kind = ?", kind)
    try:
        return FeedPosition() if body is None else msgspec.json.decode(body, type=FeedPosition)
    except DECODE_ERRORS:  # without a cursor the feed lists again, and that declares a gap
        of_feed = "source = lower(?1) OR source = 'change' AND group_kind = ?1"
        latest = f"SELECT observed FROM records WHERE {of_feed} ORDER BY seq DESC LIMIT 1"
        since = time_from_column(scalar(db, latest, kind))
        return FeedPosition(lists=1, complete_at=since, gap="the stored cursor was damaged")


def load_journals(db: sqlite3.Connection) -> Journals:
    body = scalar(db, "SELECT CAST(body AS BLOB) FROM feeds WHERE kind = ?", WRITES)
    try:
        return {} if body is None else msgspec.json.decode(body, type=Journals)
    except DECODE_ERRORS:  # each journal is read from its start, and ids absorb the repeats
        return {}


def save_journals(db: sqlite3.Connection, journals: Journals) -> None:
    db.execute("REPLACE INTO feeds VALUES (?, ?)", (WRITES, to_json(journals)))


def save_position(db: sqlite3.Connection, kind: str, position: FeedPosition) -> None:
    db.execute("REPLACE INTO feeds VALUES (?, ?)", (kind, to_json(position)))
