"""Appending records, and finding them."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from oarlock import limits
from oarlock.keys import EVENT, POD, Kind
from oarlock_observer.model.records import ON_REQUEST, WRITES, Record, to_line
from oarlock_observer.model.timestamps import to_micros
from oarlock_observer.store import owners
from oarlock_observer.store.damage import read_record
from oarlock_observer.store.sql import chunks, insert, scalar, to_json

MAX_INTEGER = (1 << 63) - 1
"""SQLite's largest, for a bound on `seq` or on a time that is open."""
BODY = "CAST(body AS BLOB)"
"""A record's JSON as bytes, even if the column is damaged."""

_INDEXED = ("uid", "name", "owner", "node", "reason", "namespace")
"""Most selective first. SQLite has no statistics to choose by."""
_COLUMNS = (
    "seq, id, time, observed, source, namespace, kind, name, uid, owner_kind, owner, node, reason, "
    "type, body, group_kind"
)
_OF_FEED = {
    "pod": "source = 'pod' OR source = 'gap' AND kind = 'Pod' AND group_kind = ''",
    "event": "source = 'event' OR source = 'gap' AND kind = 'Event' AND group_kind = ''",
    "change": f"source = 'change' OR source = 'gap' AND group_kind NOT IN ('', '{WRITES}')",
    "write": f"source = 'write' OR group_kind = '{WRITES}'",
}
"""`Record.feed`, in SQL."""


def last_seq(db: sqlite3.Connection) -> int:
    """The last `seq` that was given out, even if that record has been pruned."""
    return scalar(db, "SELECT seq FROM sqlite_sequence WHERE name = 'records'") or 0


def seq_of(db: sqlite3.Connection, id_: str) -> int:
    return scalar(db, "SELECT seq FROM records WHERE id = ?", bytes.fromhex(id_)) or 0


def append(db: sqlite3.Connection, records: Sequence[Record]) -> list[Record]:
    """Number and store those whose id is new, and return them."""
    new: dict[bytes, Record] = {}
    for record in records:
        new.setdefault(bytes.fromhex(record.id), record)
    for placeholders, chunk in chunks(list(new)):
        for (known,) in db.execute(f"SELECT id FROM records WHERE id IN ({placeholders})", chunk):
            del new[known]
    for seq, record in enumerate(new.values(), last_seq(db) + 1):
        record.seq = seq
    # A few at a time: records share their object's labels, but each row has a copy.
    for _, part in chunks(list(new.items())):
        insert(db, f"INTO records ({_COLUMNS})", [_row(id_, record) for id_, record in part])
    add_kinds(db, {r.object.group_kind for r in new.values() if r.source in ON_REQUEST})
    owners.note(db, new.values())
    return list(new.values())


def add_kinds(db: sqlite3.Connection, group_kinds: Iterable[str]) -> None:
    insert(db, "OR IGNORE INTO kinds", [(group_kind,) for group_kind in group_kinds])


def kinds(db: sqlite3.Connection) -> list[Kind]:
    """Those whose changes or writes are recorded, or once were."""
    rows = db.execute("SELECT CAST(group_kind AS TEXT) FROM kinds")
    return [Kind(*group_kind.split(".", 1)) for (group_kind,) in rows]


def _row(id_: bytes, record: Record) -> tuple[object, ...]:
    """In the order of `_COLUMNS`."""
    about, owner = record.object, record.owner
    return (
        record.seq,
        id_,
        to_micros(record.time),
        to_micros(record.observed_time),
        record.source,
        record.namespace,
        about.kind,
        about.name,
        about.uid,
        owner.kind if owner else "",
        owner.name if owner else "",
        record.node,
        record.reason,
        record.type,
        to_line(record),
        about.group_kind if record.feed in ON_REQUEST else "",
    )


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Conditions that must all hold. Empty text is no condition."""

    namespace: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    owner_kind: str = ""
    owner: str = ""
    node: str = ""
    reason: str = ""
    type: str = ""
    source: str = ""
    name_contains: str = ""
    since: int | None = None
    until: int | None = None
    """Both in microseconds since 1970."""
    include: Collection[str] = ()
    """Those of `ON_REQUEST` whose records and gaps are wanted too."""
    readable: Collection[Kind] | None = None
    """The kinds that the caller may list. None means all."""

    def may_read(self, kind: Kind) -> bool:
        return self.readable is None or kind in self.readable

    def sql(self) -> tuple[str, dict[str, Any]]:
        """A condition on `records`, and the values that it names."""
        values = dict(vars(self))
        columns = (*_INDEXED, "kind", "owner_kind", "type", "source")
        terms = {column: f"{column} = :{column}" for column in columns if values[column]}
        if self.source == "gap":
            terms["source"] = "source = 'gap'"
            if self.namespace:
                terms["namespace"] = "namespace IN ('', :namespace)"
        if self.name_contains:
            terms["name_contains"] = "instr(name, :name_contains)"
        if self.since is not None:
            terms["since"] = "records.time >= :since"
        if self.until is not None:
            terms["until"] = "records.time < :until"
        values["readable"] = to_json([WRITES, *map(str, self.readable or ())])
        return " AND ".join([*terms.values(), f"({self._visible()})"]), values

    def _visible(self) -> str:
        """The condition that a record is both asked for and allowed."""
        if self.may_read(POD) and self.may_read(EVENT):
            choices = ["group_kind = ''"]
        else:
            choices = [_OF_FEED[kind.name.lower()] for kind in (POD, EVENT) if self.may_read(kind)]
        if requested := " OR ".join(_OF_FEED[feed] for feed in ON_REQUEST if feed in self.include):
            allowed = "group_kind IN (SELECT value FROM json_each(:readable))"
            choices.append(requested if self.readable is None else f"({requested}) AND {allowed}")
        return " OR ".join(choices) or "0"

    def index_hint(self) -> str:
        if self.source == "gap":
            return "INDEXED BY gaps"
        indexes = (f"INDEXED BY by_{column}" for column in _INDEXED if getattr(self, column))
        return next(indexes, "NOT INDEXED")


class Page(NamedTuple):
    records: list[Record]
    extras: list[Any]
    """For each record, the other columns that were selected."""
    more: bool


def read_page(db: sqlite3.Connection, rows: Iterable[Any], size: int, now: datetime) -> Page:
    """The first rows that fit in a message. Each begins with a record's `BODY` and `seq`."""
    records: list[Record] = []
    extras: list[Any] = []
    room = limits.BATCH_BYTES
    for body, seq, *rest in rows:
        room -= len(body or b"")
        if len(records) == size or (records and room < 0):
            return Page(records, extras, more=True)
        records.append(read_record(db, seq, body, now))
        extras.append(rest)
    return Page(records, extras, more=False)


def seq_range(db: sqlite3.Connection, since: int | None, until: int | None) -> range:
    """It holds the records of a period, and few others: they are stored in nearly their order."""
    sql = "SELECT min(seq), max(seq) FROM records INDEXED BY by_time WHERE time >= ? AND time < ?"
    bounds = (-MAX_INTEGER if since is None else since, MAX_INTEGER if until is None else until)
    first, last = db.execute(sql, bounds).fetchall()[0]
    return range(0) if first is None else range(first, last + 1)


def find(
    db: sqlite3.Connection,
    where: Filter,
    size: int,
    *,
    now: datetime,
    after: int = 0,
    before: int = MAX_INTEGER,
    newest_first: bool = False,
) -> Page:
    condition, values = where.sql()
    timed = where.since is not None or where.until is not None
    is_narrow = where.uid or where.name or where.source == "gap"
    if timed and not is_narrow and last_seq(db) - after > size:
        stored = seq_range(db, where.since, where.until)
        if not stored:
            return Page([], [], more=False)
        after, before = max(after, stored.start - 1), min(before, stored.stop)
    rows = db.execute(
        f"SELECT {BODY}, seq FROM records {where.index_hint()} WHERE {condition} AND seq > :after "
        f"AND seq < :before ORDER BY seq {'DESC' if newest_first else 'ASC'}",
        {**values, "after": after, "before": before},
    )
    return read_page(db, rows, size, now)
