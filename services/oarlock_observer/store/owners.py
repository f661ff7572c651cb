"""Who owns what, and where each pod ran. A row outlives the record that it was learnt from."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from oarlock.keys import HPA
from oarlock_observer.model.records import ON_REQUEST, Record, Reference
from oarlock_observer.model.timestamps import to_micros
from oarlock_observer.store.sql import chunks, insert, scalar, to_json

_LEAVES_ITS_NODE = ("succeeded", "failed", "deleted")
_MILESTONES = ("created", "scheduled", *_LEAVES_ITS_NODE)
# SQLite's `max` is NULL if either is, so that a write never ends an object that lives.
_UPDATE = """
    ON CONFLICT (uid, owner_kind, owner) DO UPDATE SET
        owner_uid = excluded.owner_uid,
        ended = max(ended, excluded.ended),
        node = max(node, excluded.node),
        arrived = coalesce(arrived, excluded.arrived),
        departed = coalesce(departed, excluded.departed)
    WHERE owner_uid != excluded.owner_uid OR ended IS NOT NULL OR node < excluded.node
        OR departed IS NULL AND excluded.departed IS NOT NULL
"""


class Owned(msgspec.Struct, array_like=True, gc=False):
    """A row, in the order of the table's columns. Times are microseconds since 1970."""

    uid: str
    kind: str
    """With its group, as is `owner_kind`. That is without one for the target of an HPA."""
    namespace: str
    name: str
    owner_kind: str
    owner: str
    owner_uid: str
    began: int
    ended: int | None = None
    """When its deletion was observed or, for a kind that is not followed, its last write."""
    node: str = ""
    arrived: int | None = None
    departed: int | None = None


class Owner(NamedTuple):
    kind: str
    namespace: str
    name: str
    uid: str = ""
    """Empty stands for any."""


ROW = ", ".join(
    f"CAST(owners.{field.name} AS {'TEXT' if field.type is str else 'INTEGER'})"
    for field in msgspec.structs.fields(Owned)
)


def note(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    """Learn from records that have just been stored."""
    rows: dict[tuple[str, str, str], Owned] = {}
    deleted: dict[int, list[str]] = {}
    for record in records:
        if not (_is_telling(record) and record.object.uid):
            continue
        for owner in _owners_of(record):
            key = (record.object.uid, owner.kind, owner.name)
            if not (row := rows.get(key)):
                row = rows[key] = _new_row(record, owner)
            _update(row, record, owner)
        if record.reason == "deleted":
            deleted.setdefault(to_micros(record.observed_time), []).append(record.object.uid)
    insert(db, "INTO owners", list(map(msgspec.structs.astuple, rows.values())), _UPDATE)
    for ended, uids in deleted.items():
        for placeholders, chunk in chunks(uids):
            db.execute(
                f"UPDATE owners SET ended = ? WHERE uid IN ({placeholders})", (ended, *chunk)
            )


def _is_telling(record: Record) -> bool:
    """Most records of a pod are skipped for speed. An adoption is learnt at its next warning."""
    if record.source == "pod":
        return record.reason in _MILESTONES or record.type == "Warning"
    return record.source in ON_REQUEST


def _owners_of(record: Record) -> Iterator[Reference]:
    if record.owner:
        yield record.owner
    if record.object.kind == HPA.name and (target := record.details.get("targetName")):
        yield Reference(kind=str(record.details.get("targetKind", "")), name=str(target))


def _new_row(record: Record, owner: Reference) -> Owned:
    about, observed = record.object, to_micros(record.observed_time)
    identity = (about.uid, about.group_kind, about.namespace, about.name)
    began = min(to_micros(record.time), observed)
    return Owned(*identity, owner.group_kind, owner.name, owner.uid, began, ended=observed)


def _update(row: Owned, record: Record, owner: Reference) -> None:
    row.owner_uid = owner.uid
    if record.source != "write":
        row.ended = None
    if record.source == "pod" and record.node:
        # Its creation can be recorded with a node that it got only later.
        if not row.node and record.reason != "created":
            row.node, row.arrived = record.node, to_micros(record.time)
        if row.departed is None and record.reason in _LEAVES_ITS_NODE:
            row.departed = to_micros(record.time)


def owned_by(db: sqlite3.Connection, owners: Sequence[Owner], pods_since: int) -> list[Owned]:
    """Without the pods that ended before `pods_since`."""
    wanted = [
        owner._replace(namespace=namespace)
        for owner in owners
        for namespace in namespaces_under(db, owner.namespace)
    ]
    sql = f"""
        WITH wanted (wanted_kind, wanted_namespace, wanted_name, wanted_uid) AS (
            SELECT {", ".join(f"json_extract(value, '$[{n}]')" for n in range(4))} FROM json_each(?)
        )
        SELECT json_group_array(json_array({ROW}))
        FROM wanted CROSS JOIN owners INDEXED BY owners_by_owner
        WHERE namespace = wanted_namespace AND owner = wanted_name
            AND (
                owner_kind = wanted_kind
                OR instr(wanted_kind, owner_kind || '.') = 1 AND owner_kind != 'Service'
            )
            AND (wanted_uid IN ('', owner_uid) OR owner_uid = '')
            AND (kind != 'Pod' OR ended IS NULL OR ended >= ?)
    """
    return msgspec.json.decode(scalar(db, sql, to_json(wanted), pods_since), type=list[Owned])


def namespaces_under(db: sqlite3.Connection, namespace: str) -> list[str]:
    """Where an owner can have objects: in its own namespace or, if it has none, in any."""
    if namespace:
        return [namespace]
    sql = """
        WITH RECURSIVE found (name) AS (
            VALUES ('') UNION ALL
            SELECT (SELECT min(namespace) FROM owners WHERE namespace > found.name)
            FROM found WHERE name IS NOT NULL
        )
        SELECT json_group_array(CAST(name AS TEXT)) FROM found WHERE name IS NOT NULL
    """
    return msgspec.json.decode(scalar(db, sql), type=list[str])


def prune(db: sqlite3.Connection, most: int) -> int:
    """Forget what ended before the oldest record. Returns how many rows that was."""
    oldest = "SELECT CAST(observed AS INTEGER) FROM records ORDER BY seq LIMIT 1"
    return db.execute(
        "DELETE FROM owners WHERE rowid IN (SELECT rowid FROM owners INDEXED BY owners_by_end "
        f"WHERE ended < coalesce(({oldest}), 9e18) LIMIT ?)",
        (most,),
    ).rowcount
