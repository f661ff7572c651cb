"""Reading a record's row, which a bad disk or a manual edit may have damaged."""

import sqlite3
from contextlib import suppress
from datetime import datetime

from oarlock_observer.model.records import SCHEMA, Record, Reference, from_line
from oarlock_observer.model.timestamps import time_from_column
from oarlock_observer.store.sql import DECODE_ERRORS

_REASON = "record_damaged"


def read_record(db: sqlite3.Connection, seq: int, body: bytes | None, now: datetime) -> Record:
    """The record or, in its place, a gap that has what the row's other columns say.

    `now` stands in for its times if those are damaged too.
    """
    with suppress(*DECODE_ERRORS):
        record = from_line(body or b"")
        if (record.schema, record.seq) == (SCHEMA, seq):
            return record
    texts = ", ".join(f"printf('%s', {c})" for c in ("reason", "kind", "namespace", "name", "uid"))
    sql = f"SELECT lower(hex(id)), time, observed, {texts} FROM records WHERE seq = ?"
    id_, time, observed, reason, *about = db.execute(sql, (seq,)).fetchall()[0]
    observed_time = time_from_column(observed) or now
    return Record(
        schema=SCHEMA,
        id=id_,
        seq=seq,
        cluster="",
        source="gap",
        reason=_REASON,
        type="Warning",
        time=time_from_column(time) or observed_time,
        observed_time=observed_time,
        message=f"A record with the reason {reason} is damaged in the database",
        object=Reference("", *about),
        backfilled=False,
    )


def is_damaged(record: Record) -> bool:
    return (record.source, record.reason) == ("gap", _REASON)
