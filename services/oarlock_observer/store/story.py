"""Which records tell the story of a workload or a node, and in what order.

Every record is reached through an index from the story's own objects, so that the rest of the
history costs nothing. Times are microseconds since 1970.
"""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from oarlock.keys import EVENT, POD, Kind
from oarlock_observer.model.records import ON_REQUEST, WRITES
from oarlock_observer.store.history import BODY, MAX_INTEGER, Filter, Page, read_page
from oarlock_observer.store.owners import Owned, Owner
from oarlock_observer.store.sql import scalar, to_json
from oarlock_observer.store.story_members import members_of, stays_of

NODE = Kind("Node")
NODE_EVENTS_NAMESPACE = "default"

_MINUTE = 60_000_000
_LATE_EVENTS = 60 * _MINUTE
"""How long after its deletion an object can still get a record."""
IN_BY_OBJECT = "(kind != 'Pod' OR uid = '')"
_NODE_TROUBLE = """
    (records.type = 'Warning' OR source = 'change' AND reason != 'created' OR reason IN (
        'NodeNotReady', 'NodeReady', 'RemovingNode', 'DeletingNode', 'NodeHasDiskPressure',
        'NodeHasInsufficientMemory', 'NodeHasInsufficientPID', 'Shutdown'
    ))
"""
OF_ROOT = f"""
    name = :root_name AND kind = :root_kind AND {IN_BY_OBJECT} AND CASE
        WHEN source != 'event' THEN group_kind = :root_group_kind
        WHEN json_valid(body)
        THEN coalesce(json_extract(body, '$.object.apiVersion'), 'v1') NOT GLOB '*/*'
                AND :root_group_kind NOT GLOB 'Service.*'
            OR json_extract(body, '$.object.apiVersion') GLOB :root_group || '/*'
        ELSE 1
    END
"""
"""An Event may leave out the group. One about a Service is then about the core kind."""

Place = tuple[int, int]
"""A record's second and `seq`. Most times are whole seconds, so within one `seq` is truer."""


class Wanted(NamedTuple):
    namespace: str
    kind: Kind
    name: str
    since: int
    until: int
    limit: int
    readable: frozenset[Kind]
    """The kinds that the caller may list."""
    node_events: bool
    """It may also list the Events about nodes, which are in another namespace."""


class Story(NamedTuple):
    places: list[Place]
    withheld: list[str]
    """The kinds that are left out since the caller may not list them."""
    cut_second: int | None
    omitted: int


def find(db: sqlite3.Connection, wanted: Wanted) -> Story:
    root = Owner(str(wanted.kind), wanted.namespace, wanted.name)
    pods_since = max(wanted.since - _LATE_EVENTS, -MAX_INTEGER)
    members = [] if wanted.kind == NODE else members_of(db, root, pods_since)
    kinds = {root.kind, POD.name, EVENT.name, *(member.kind for member in members)}
    if any(member.node for member in members):
        kinds.add(NODE.name)
    readable = set(map(str, wanted.readable))
    withheld = kinds - readable
    if NODE.name in kinds & readable and not wanted.node_events:
        withheld.add(EVENT.name)
    members = [member for member in members if member.kind in readable]
    places, cut_second, omitted = _within_limit(db, wanted, members)
    gaps = _gaps(db, wanted, members, kinds & readable)
    return Story(sorted({*places, *gaps}), sorted(withheld), cut_second, omitted)


def read(db: sqlite3.Connection, places: Sequence[Place], size: int, now: datetime) -> Page:
    """The first of these records that fit on a page. Its extras are their places."""
    rows = db.execute(
        f"""
        SELECT {BODY}, seq, json_extract(value, '$[0]'), seq
        FROM json_each(?) CROSS JOIN records ON seq = json_extract(value, '$[1]')
        """,
        (to_json(places[: size + 1]),),
    )
    page = read_page(db, rows, size, now)
    return page._replace(more=page.more or len(places) > size)  # some may have been pruned


def history_start(db: sqlite3.Connection) -> object:
    return scalar(db, "SELECT observed FROM records ORDER BY seq LIMIT 1")


def _within_limit(
    db: sqlite3.Connection, wanted: Wanted, members: Sequence[Owned]
) -> tuple[list[Place], int | None, int]:
    """The places, the second after which none is missing, and how many are."""
    found, values = _select_records(wanted, members)
    latest = "ORDER BY second DESC, seq DESC LIMIT"
    as_json = "SELECT json_group_array(json_array(second, seq)) FROM"
    total, *texts = db.execute(
        f"""
        WITH found AS ({found}),
        recent AS (SELECT * FROM found {latest} :limit),
        earlier AS (SELECT * FROM found WHERE seq NOT IN (SELECT seq FROM recent))
        SELECT (SELECT count(*) FROM found), ({as_json} recent),
            ({as_json} (SELECT * FROM earlier WHERE own {latest} :limit / 4)),
            ({as_json} (SELECT * FROM earlier WHERE warning AND NOT own {latest} :limit / 4))
        """,
        {**values, "limit": wanted.limit},
    ).fetchall()[0]
    recent, changes, warnings = (msgspec.json.decode(text, type=list[Place]) for text in texts)
    places = [*recent, *changes, *warnings]
    omitted = total - len(places)
    return places, min(recent)[0] if omitted else None, omitted


def _select_records(wanted: Wanted, members: Sequence[Owned]) -> tuple[str, dict[str, Any]]:
    where = Filter(
        since=wanted.since, until=wanted.until, include=ON_REQUEST, readable=wanted.readable
    )
    allowed, values = where.sql()
    scope = "AND namespace = :root_namespace" if wanted.namespace else ""
    member = "json_each(:members) AS member CROSS JOIN records"
    # Whoever writes an Event can give any UID, so its namespace must be the member's too.
    sources = [
        f"""{member} INDEXED BY by_uid
        WHERE uid = {_item(0)} AND namespace = {_item(1)} AND {allowed}""",
        f"""{member} INDEXED BY by_object
        WHERE name = {_item(2)} AND namespace = {_item(1)} AND kind = {_item(3)} AND uid = ''
            AND {IN_BY_OBJECT} AND observed BETWEEN {_item(4)} AND {_item(5)} AND {allowed}""",
    ]
    if wanted.kind != NODE:
        sources.append(f"records INDEXED BY by_object WHERE {OF_ROOT} {scope} AND {allowed}")
    elif POD in wanted.readable:
        on_node = f"node = :root_name AND kind = 'Pod' {scope}"
        sources.append(f"records INDEXED BY by_node WHERE {on_node} AND {allowed}")
    if NODE in wanted.readable:
        sources.append(_of_nodes(wanted))
    columns = """
        CAST(time AS INTEGER) / 1000000 AS second, seq, records.type = 'Warning' AS warning,
        source = 'change' AND kind = :root_kind AND name = :root_name AS own
    """
    is_node = wanted.kind == NODE
    stays = [(wanted.name, -MAX_INTEGER, MAX_INTEGER)] if is_node else stays_of(members, _MINUTE)
    values |= {
        **root_values(wanted.namespace, wanted.kind, wanted.name),
        "members": to_json([_member(one) for one in members if _lasts_until(one) >= wanted.since]),
        "stays": to_json(stays),
        "node_events": NODE_EVENTS_NAMESPACE if wanted.node_events else "",
    }
    return " UNION ".join(f"SELECT {columns} FROM {source}" for source in sources), values


def _of_nodes(wanted: Wanted) -> str:
    """All of a node's own records if it is the root, and else those of its trouble."""
    trouble = "" if wanted.kind == NODE else f"AND {_NODE_TROUBLE}"
    return f"""
        json_each(:stays) AS member CROSS JOIN records INDEXED BY by_object
        WHERE name = {_item(0)} AND namespace IN ('', :node_events) AND kind = 'Node'
            AND {IN_BY_OBJECT} AND group_kind IN ('', 'Node') {trouble}
            AND time >= max({_item(1)}, :since) AND time < min({_item(2)}, :until)
    """


def _gaps(
    db: sqlite3.Connection, wanted: Wanted, members: Sequence[Owned], kinds: set[str]
) -> list[Place]:
    """Those in the feeds of these kinds that overlap both the period and the story's life."""
    began, ended = _lifetime(db, wanted, members)
    sql = """
        SELECT json_group_array(json_array(CAST(time AS INTEGER) / 1000000, seq))
        FROM records INDEXED BY gaps
        WHERE source = 'gap' AND namespace = '' AND name = '' AND observed >= ? AND time < ?
            AND coalesce(nullif(group_kind, ''), kind) IN (SELECT value FROM json_each(?))
    """
    span = max(began, wanted.since), min(ended, wanted.until)
    text = scalar(db, sql, *span, to_json([*kinds, WRITES]))
    return msgspec.json.decode(text, type=list[Place])


def _lifetime(db: sqlite3.Connection, wanted: Wanted, members: Sequence[Owned]) -> tuple[int, int]:
    """Open at an end where the history has not seen the root's creation or deletion."""
    own = f"""
        SELECT reason, CAST(time AS INTEGER), CAST(observed AS INTEGER)
        FROM records INDEXED BY by_object
        WHERE {OF_ROOT} AND namespace IN ('', :root_namespace) AND source = 'change' ORDER BY seq
    """
    values = root_values(wanted.namespace, wanted.kind, wanted.name)
    ends = (db.execute(f"{own} {order} LIMIT 1", values) for order in ("", "DESC"))
    first, last = (rows.fetchone() for rows in ends)
    starts = [member.began for member in members]
    if first:
        starts.append(first[1] if first[0] == "created" else -MAX_INTEGER)
    stops = [MAX_INTEGER if member.ended is None else member.ended for member in members]
    stops.append(last[2] if last and last[0] == "deleted" else MAX_INTEGER)
    return min(starts, default=-MAX_INTEGER), max(stops)


def root_values(namespace: str, kind: Kind, name: str) -> dict[str, str]:
    """Those that `OF_ROOT` names."""
    return {
        "root_namespace": namespace,
        "root_name": name,
        "root_kind": kind.name,
        "root_group": kind.group,
        "root_group_kind": str(kind),
    }


def _member(one: Owned) -> tuple[object, ...]:
    kind = one.kind.partition(".")[0]
    return one.uid, one.namespace, one.name, kind, one.began, _lasts_until(one)


def _lasts_until(member: Owned) -> int:
    return MAX_INTEGER if member.ended is None else member.ended + _LATE_EVENTS


def _item(index: int) -> str:
    return f"json_extract(member.value, '$[{index}]')"
