"""An object's records, thinned out in the database, so that a crash loop of weeks costs little."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from oarlock.keys import POD, Kind
from oarlock_observer.model.steps import Step
from oarlock_observer.store.history import MAX_INTEGER
from oarlock_observer.store.lanes.wanted import Wanted
from oarlock_observer.store.owners import Owned, Owner, owned_by
from oarlock_observer.store.sql import to_json
from oarlock_observer.store.story import NODE, NODE_EVENTS_NAMESPACE, OF_ROOT, root_values

_EARLIER_CONTAINER_RECORDS = 100
"""Older ones are of a long crash loop, and tell nothing new of the state."""
_COLUMNS = """
    seq, CAST(time AS INTEGER) AS time, CAST(source AS TEXT) AS source,
    CASE WHEN source = 'pod' THEN CAST(reason AS TEXT) ELSE '' END AS reason,
    CASE WHEN source = 'pod' AND reason GLOB 'container_*'
        THEN coalesce(json_extract(body, '$.container'), '') ELSE '' END AS container,
    records.type = 'Warning' AS warning,
    CASE
        WHEN source = 'pod' AND reason = 'container_terminated'
        THEN json_extract(body, '$.details.reason') IS 'OOMKilled'
        WHEN source = 'change' AND reason = 'changed' THEN EXISTS (
            SELECT 1 FROM json_each(body, '$.changes') AS change
            WHERE json_extract(change.value, '$.path') LIKE '%template%'
        )
        ELSE 0
    END AS notable,
    CASE WHEN reason IN ('created', 'container_restarted') AND json_valid(body)
        THEN json_extract(body, '$.backfilled') IS 1 ELSE 0 END AS backfilled
"""
_WORTH_READING = """
    CASE WHEN NOT json_valid(body) THEN source = 'pod' AND reason NOT GLOB 'container_*'
        WHEN source = 'write' THEN NOT coalesce(json_extract(body, '$.details.routine'), 0)
        ELSE source != 'gap'
    END
"""
"""Even if its body is damaged, a record's columns tell that a pod became ready or was deleted."""


def of_pod(db: sqlite3.Connection, wanted: Wanted, pod: Owned) -> list[Step]:
    """Also the transitions outside the period that tell its state at the start."""
    allowed, values = replace(wanted.allowed, namespace=pod.namespace, uid=pod.uid).sql()
    oldest_needed = f"""
        SELECT seq FROM records INDEXED BY by_uid
        WHERE uid = :uid AND time < :start AND source = 'pod' AND reason GLOB 'container_*'
        ORDER BY seq DESC LIMIT 1 OFFSET {_EARLIER_CONTAINER_RECORDS}
    """
    needed = f"""(
        time >= :start AND time < :end OR source = 'pod' AND (
            reason NOT GLOB 'container_*' OR time < :start AND seq > coalesce(({oldest_needed}), 0)
        )
    )"""
    return _steps(db, wanted, [f"records INDEXED BY by_uid WHERE {needed} AND {allowed}"], values)


def of_workload(db: sqlite3.Connection, wanted: Wanted, workload: Owner) -> list[Step]:
    """With the warnings of what it owns or is scaled by, other than its pods."""
    allowed, values = replace(wanted.allowed, since=wanted.since, until=wanted.until).sql()
    kind = Kind(*workload.kind.split(".", 1))
    children = owned_by(db, [workload], pods_since=MAX_INTEGER)
    readable = set(map(str, wanted.readable - {POD}))
    shows_events = workload.kind == NODE.name and wanted.node_events
    values |= root_values(workload.namespace, kind, workload.name) | {
        "children": to_json([child.uid for child in children if child.kind in readable]),
        "events_namespace": NODE_EVENTS_NAMESPACE if shows_events else workload.namespace,
    }
    sources = [
        f"""records INDEXED BY by_object
        WHERE {OF_ROOT} AND namespace IN (:root_namespace, :events_namespace) AND {allowed}""",
        f"""json_each(:children) AS child CROSS JOIN records INDEXED BY by_uid
        WHERE uid = child.value AND namespace = :root_namespace AND records.type = 'Warning'
            AND {allowed}""",
    ]
    return _steps(db, wanted, sources, values)


def _steps(
    db: sqlite3.Connection, wanted: Wanted, sources: Sequence[str], values: dict[str, Any]
) -> list[Step]:
    found = " UNION ALL ".join(
        f"SELECT {_COLUMNS} FROM {source} AND {_WORTH_READING}" for source in sources
    )
    sql = f"""
        SELECT json_group_array(json_array(
            last, time, source, reason, container, warning, notable, backfilled, number, first
        )) FROM (
            SELECT max(seq) AS last, min(seq) AS first, max(time) AS time, count(*) AS number,
                source, reason, container, warning, notable, max(backfilled) AS backfilled
            FROM ({found})
            GROUP BY source, reason, container, warning, notable, CASE
                WHEN time < :start THEN 'before' WHEN time >= :end THEN 'after'
                ELSE time / :resolution
            END
        )
    """
    values = values | {"start": wanted.since, "end": wanted.until, "resolution": wanted.resolution}
    return msgspec.json.decode(db.execute(sql, values).fetchall()[0][0], type=list[Step])
