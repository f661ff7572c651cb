"""Appending records, and finding them."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oarlock import limits
from oarlock_observer.model.records import Record, micros, to_line
from oarlock_observer.store.damage import read_record
from oarlock_observer.store.database import chunks, insert, scalar
from oarlock_observer.store.timeline import event_span, find_life, lives_of

LAST = (1 << 63) - 1
BODY = "CAST(body AS BLOB)"
"""As bytes, whatever has become of it."""

_INDEXED = ("uid", "name", "owner", "node", "reason", "namespace")
"""Most selective first. SQLite has no statistics to choose by."""

_NAMESAKES = 100


def head(db: sqlite3.Connection) -> int:
    """The last `seq` given out. Pruning never takes it back."""
    return scalar(db, "SELECT seq FROM sqlite_sequence WHERE name = 'records'") or 0


def seq_of(db: sqlite3.Connection, id_: str) -> int:
    return scalar(db, "SELECT seq FROM records WHERE id = ?", bytes.fromhex(id_)) or 0


def append(db: sqlite3.Connection, records: Sequence[Record]) -> list[Record]:
    """Number and store those whose id is new, and return them."""
    new: dict[bytes, Record] = {}
    for record in records:
        new.setdefault(bytes.fromhex(record.id), record)
    for marks, some in chunks(list(new)):
        for (known,) in db.execute(f"SELECT id FROM records WHERE id IN ({marks})", some):
            del new[known]
    for seq, record in enumerate(new.values(), head(db) + 1):
        record.seq = seq
    # A few at a time: records share their object's labels, but each row has a copy.
    for _, part in chunks(list(new.items())):
        insert(db, "INTO records", [_row(id_, record) for id_, record in part])
    return list(new.values())


def _row(id_: bytes, record: Record) -> tuple[object, ...]:
    about, owner = record.object, record.owner
    return (
        *(record.seq, id_, micros(record.time), micros(record.observed_time), record.source),
        *(record.namespace, about.kind, about.name, about.uid),
        *((owner.kind, owner.name) if owner else ("", "")),
        *(record.node, record.reason, record.type, to_line(record)),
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
    since: int | None = None
    until: int | None = None
    only_feed: str = ""
    """`Pod` or `Event`, for a caller that may read just that one."""

    def sql(self) -> tuple[str, dict[str, Any]]:
        """A condition on `records`, and the values that it names."""
        values = dict(vars(self))
        columns = (*_INDEXED, "kind", "owner_kind", "type", "source")
        terms = {column: f"{column} = :{column}" for column in columns if values[column]}
        if self.source == "gap":
            terms["source"] = "source = 'gap'"
            if self.namespace:
                terms["namespace"] = "namespace IN ('', :namespace)"
        if self.since is not None:
            terms["since"] = "records.time >= :since"
        if self.until is not None:
            terms["until"] = "records.time < :until"
        if self.only_feed:
            terms["feed"] = "(source = lower(:only_feed) OR source = 'gap' AND kind = :only_feed)"
        return " AND ".join(terms.values()) or "1", values

    def index(self) -> str:
        if self.source == "gap":
            return "INDEXED BY gaps"
        indexes = (f"INDEXED BY by_{column}" for column in _INDEXED if getattr(self, column))
        return next(indexes, "NOT INDEXED")


class Page(NamedTuple):
    records: list[Record]
    rows: list[Any]
    """For each record, the further columns that were asked for."""
    more: bool


def page(db: sqlite3.Connection, rows: Iterable[Any], size: int) -> Page:
    """The first rows that fit in a message. Each begins with a record's `BODY` and `seq`."""
    records: list[Record] = []
    further: list[Any] = []
    room = limits.BATCH_BYTES
    for body, seq, *rest in rows:
        room -= len(body or b"")
        if len(records) == size or (records and room < 0):
            return Page(records, further, more=True)
        records.append(read_record(db, seq, body))
        further.append(rest)
    return Page(records, further, more=False)


def find(
    db: sqlite3.Connection,
    where: Filter,
    size: int,
    *,
    after: int = 0,
    before: int = LAST,
    newest_first: bool = False,
) -> Page:
    condition, values = where.sql()
    timed = where.since is not None or where.until is not None
    if timed and not (where.uid or where.name) and head(db) - after > size:
        # Records are stored in nearly the order of their times, so this is a narrow range.
        span, bounds = Filter(since=where.since, until=where.until).sql()
        sql = f"SELECT min(seq), max(seq) FROM records INDEXED BY by_time WHERE {span}"
        first, last = db.execute(sql, bounds).fetchall()[0]
        if first is None:
            return Page([], [], more=False)
        after, before = max(after, first - 1), min(before, last + 1)
    rows = db.execute(
        f"SELECT {BODY}, seq FROM records {where.index()} WHERE {condition} AND seq > :after "
        f"AND seq < :before ORDER BY seq {'DESC' if newest_first else 'ASC'}",
        {**values, "after": after, "before": before},
    )
    return page(db, rows, size)


class Timeline(NamedTuple):
    uid: str
    other_uids: list[str]
    page: Page
    """Each row is the second and the `seq` that order it."""


def timeline(db: sqlite3.Connection, pod: Filter, size: int, after: tuple[int, int]) -> Timeline:
    """`pod` has a namespace, a name, what the caller may read and perhaps a UID."""
    named, values = Filter(
        namespace=pod.namespace, kind="Pod", name=pod.name, only_feed=pod.only_feed
    ).sql()
    lives = lives_of(db, named, values, pod.uid)
    life = find_life(lives, pod.uid)
    uid, static_uid, born, ended = life or (pod.uid, "", -LAST, None)
    since, until = event_span(lives, life) if life else (None, None)
    gaps, _ = Filter(source="gap", only_feed=pod.only_feed).sql()
    # Kubernetes gives most times in whole seconds, so within one the order of arrival is truer.
    rows = db.execute(
        f"""
        SELECT (SELECT {BODY} FROM records WHERE seq = story.seq), seq, second, seq FROM (
            SELECT time / 1000000 AS second, seq FROM records INDEXED BY by_name WHERE {named}
                AND (uid = :uid OR uid = '' AND time BETWEEN :born AND :ended
                    OR uid = :static AND source = 'event' AND time > :after AND time <= :through)
            UNION ALL
            SELECT time / 1000000, seq FROM records INDEXED BY gaps WHERE {gaps}
                AND namespace = '' AND observed >= :born AND time <= :ended
        ) AS story WHERE (second, seq) > (:second, :seq) ORDER BY second, seq LIMIT :limit
        """,
        values
        | {"uid": uid, "born": born, "ended": ended or LAST}
        | {"static": static_uid or None, "after": since or -LAST, "through": until or LAST}
        | {"second": after[0], "seq": after[1], "limit": size + 1},
    )
    others = [other.uid for other in lives if other is not life][:_NAMESAKES]
    return Timeline(uid if life else "", others, page(db, rows, size))
