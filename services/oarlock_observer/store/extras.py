"""What is stored beside a record for its payload: extras for good, annotations for a while."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from oarlock import limits
from oarlock_observer.model.extras import Annotations, Extras, decode_annotations, decode_extras
from oarlock_observer.model.records import Record
from oarlock_observer.store.sql import DECODE_ERRORS, insert, to_json

T = TypeVar("T")


class Stored(NamedTuple):
    record: Record
    extras: Extras | None = None
    annotations: Annotations | None = None


def add_extras(db: sqlite3.Connection, extras: Iterable[tuple[int, Extras]]) -> None:
    """Each is under its record's `seq`."""
    insert(db, "OR REPLACE INTO extras", [(seq, to_json(one)) for seq, one in extras])


def add_annotations(db: sqlite3.Connection, kept: Iterable[tuple[int, str, Annotations]]) -> None:
    """Each is under a `seq` and the receiver that needs it."""
    rows = ((seq, receiver, to_json(one)) for seq, receiver, one in kept)
    db.executemany("REPLACE INTO annotations VALUES (?, ?, ?)", rows)


def load(db: sqlite3.Connection, records: Sequence[Record], receiver: str = "") -> list[Stored]:
    """The first records that fit in a batch, each with what is beside it for this receiver.

    A row that is missing or damaged leaves a payload that is made of the record alone.
    """
    rows = db.execute(
        "SELECT CAST(extras.body AS BLOB), CAST(annotations.body AS BLOB) FROM json_each(?) "
        "LEFT JOIN extras ON extras.seq = value "
        "LEFT JOIN annotations ON annotations.seq = value AND receiver = ? ORDER BY key",
        (str([record.seq for record in records]), receiver),
    )
    found: list[Stored] = []
    room = limits.BATCH_BYTES
    for record, (extras, annotations) in zip(records, rows, strict=True):
        room -= len(extras or b"") + len(annotations or b"")
        if found and room < 0:
            break
        beside = _decoded(decode_extras, extras), _decoded(decode_annotations, annotations)
        found.append(Stored(record, *beside))
    return found


def _decoded(decode: Callable[[bytes], T], body: bytes | None) -> T | None:
    with suppress(*DECODE_ERRORS):
        return decode(body) if body else None
    return None


def forget_delivered(db: sqlite3.Connection, receiver: str, seqs: Sequence[int]) -> None:
    sql = "DELETE FROM annotations WHERE receiver = ? AND seq IN (SELECT value FROM json_each(?))"
    db.execute(sql, (receiver, to_json(seqs)))


def keep_annotations_of(db: sqlite3.Connection, receivers: Collection[str]) -> None:
    """Forget those of every other receiver."""
    sql = "DELETE FROM annotations WHERE receiver NOT IN (SELECT value FROM json_each(?))"
    db.execute(sql, (to_json(list(receivers)),))


def prune(db: sqlite3.Connection, through: int) -> None:
    for table in ("extras", "annotations"):
        db.execute(f"DELETE FROM {table} WHERE seq <= ?", (through,))
