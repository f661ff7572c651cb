"""Which pods lived in a period, and the workload of each."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from oarlock.errors import InvalidInput
from oarlock.keys import POD
from oarlock_observer.store.history import seq_range
from oarlock_observer.store.lanes.wanted import Wanted
from oarlock_observer.store.owners import ROW, Owned, Owner
from oarlock_observer.store.sql import to_json
from oarlock_observer.store.story import NODE
from oarlock_observer.store.story_members import members_of

MOST_PODS = 100_000
"""Each takes about 1 kB of memory while the pods are grouped."""

_LEVELS_OF_OWNERS = 8
"""Owner references can form a circle."""


def by_workload(db: sqlite3.Connection, wanted: Wanted) -> dict[Owner, list[Owned]]:
    """In the order of the lanes. Pods that have no owner are under one that has no name."""
    if wanted.kind not in (None, POD, NODE):
        root = Owner(str(wanted.kind), wanted.namespace, wanted.name)
        members = members_of(db, root, wanted.since)
        pods = [one for one in members if one.kind == POD.name and one.began < wanted.until]
        return {root: _named(wanted, root, _warned(db, wanted, pods))}
    pods = _warned(db, wanted, _in_period(db, wanted))
    workloads = _workloads(db, wanted, pods)
    groups: dict[Owner, list[Owned]] = {}
    for pod in pods:
        groups.setdefault(workloads[pod.owner_uid or pod.uid], []).append(pod)
    order = sorted(groups, key=lambda one: (not one.name, one.namespace, one.name, one.kind))
    return {each: kept for each in order if (kept := _named(wanted, each, groups[each]))}


def _named(wanted: Wanted, workload: Owner, pods: list[Owned]) -> list[Owned]:
    """Those that the filter by name keeps, the oldest first."""
    if wanted.name_contains not in workload.name:
        pods = [pod for pod in pods if wanted.name_contains in pod.name]
    return sorted(pods, key=lambda pod: (pod.began, pod.name))


def _in_period(db: sqlite3.Connection, wanted: Wanted) -> list[Owned]:
    """Those of a namespace, a node or a name. Raises InvalidInput if there are too many."""
    source = f"({_without_owner(wanted)} UNION ALL {_with_owner(wanted)} LIMIT :most) AS owners"
    values = {name: getattr(wanted, name) for name in ("namespace", "name", "since", "until")}
    rows = _owned(db, source, values | {"most": MOST_PODS + 1})
    if len(rows) > MOST_PODS:
        raise InvalidInput(
            f"over {MOST_PODS:,} pods lived in this period: choose a shorter one, or one workload"
        )
    # A pod that was adopted has a row for each owner, and the latest counts.
    return list({row.uid: row for row in sorted(rows, key=lambda row: row.began)}.values())


def _scope(wanted: Wanted) -> str:
    """A condition on the columns `namespace`, `name` and `node`."""
    terms = ["namespace = :namespace"] if wanted.namespace else []
    if wanted.kind:
        terms.append("node = :name" if wanted.kind == NODE else "name = :name")
    return " AND ".join(terms)


def _owned(db: sqlite3.Connection, source: str, values: dict[str, Any]) -> list[Owned]:
    sql = f"SELECT json_group_array(json_array({ROW})) FROM {source}"
    return msgspec.json.decode(db.execute(sql, values).fetchall()[0][0], type=list[Owned])


def _with_owner(wanted: Wanted) -> str:
    alive = "began < :until AND (ended IS NULL OR ended >= :since)"
    return f"SELECT * FROM owners WHERE {_scope(wanted)} AND kind = 'Pod' AND {alive}"


def _without_owner(wanted: Wanted) -> str:
    """The table of owners lacks them. Each lives now, or was deleted since the period began."""
    in_namespace = "AND path > :namespace || '/' AND path < :namespace || '0'"
    return f"""SELECT * FROM (
        WITH found (uid, namespace, name, node) AS (
            SELECT key, substr(path, 1, instr(path, '/') - 1), substr(path, instr(path, '/') + 1),
                CASE WHEN json_valid(body) THEN json_extract(body, '$.subject.node') END
            FROM summaries INDEXED BY pods_by_path
            WHERE kind = 'Pod' {in_namespace if wanted.namespace else ""} AND gone IS NULL
                AND NOT EXISTS (SELECT 1 FROM owners WHERE uid = key)
            UNION ALL
            SELECT uid, namespace, name, node FROM records NOT INDEXED
            WHERE source = 'pod' AND time >= :since AND seq IN (
                SELECT seq FROM records INDEXED BY by_reason WHERE reason = 'deleted'
                INTERSECT SELECT seq FROM records INDEXED BY by_owner WHERE owner = ''
                ORDER BY seq
            )
        )
        SELECT uid, 'Pod' AS kind, namespace, name, '' AS owner_kind, '' AS owner, '' AS owner_uid,
            coalesce((
                SELECT min(time) FROM records INDEXED BY by_uid
                WHERE uid = found.uid AND source = 'pod' AND reason = 'created'
            ), 0) AS began,
            NULL AS ended, coalesce(node, '') AS node, NULL AS arrived, NULL AS departed
        FROM found WHERE {_scope(wanted)}
    ) WHERE began < :until"""


def _workloads(db: sqlite3.Connection, wanted: Wanted, pods: Sequence[Owned]) -> dict[str, Owner]:
    """By the UID of each pod's owner or, if it has none, by its own."""
    highest = {pod.owner_uid or pod.uid: pod for pod in pods}
    source = """
        json_each(:uids) CROSS JOIN owners ON uid = value
        WHERE kind IN (SELECT value FROM json_each(:readable)) AND owner_uid != ''
    """
    readable, climbing = to_json(list(map(str, wanted.readable))), dict(highest)
    for _ in range(_LEVELS_OF_OWNERS):
        uids = to_json({row.owner_uid for row in climbing.values()})
        above = {row.uid: row for row in _owned(db, source, {"uids": uids, "readable": readable})}
        climbing = {
            key: above[row.owner_uid] for key, row in climbing.items() if row.owner_uid in above
        }
        highest |= climbing
    return {key: Owner(row.owner_kind, row.namespace, row.owner) for key, row in highest.items()}


def _warned(db: sqlite3.Connection, wanted: Wanted, pods: list[Owned]) -> list[Owned]:
    """If only warnings are wanted, those that have one in the period."""
    if not wanted.warnings_only:
        return pods
    where = replace(wanted.allowed, type="Warning", since=wanted.since, until=wanted.until)
    condition, values = replace(where, namespace=wanted.namespace, source=wanted.source).sql()
    if wanted.kind:
        source = "records INDEXED BY by_uid WHERE uid IN (SELECT value FROM json_each(:uids))"
        values["uids"] = to_json([pod.uid for pod in pods])
    else:
        stored = seq_range(db, wanted.since, wanted.until)
        source = "records INDEXED BY by_namespace WHERE seq >= :first AND seq < :stop"
        values |= {"first": stored.start, "stop": stored.stop}
    sql = f"SELECT json_group_array(DISTINCT CAST(uid AS TEXT)) FROM {source} AND {condition}"
    uids = msgspec.json.decode(db.execute(sql, values).fetchall()[0][0], type=set[str])
    return [pod for pod in pods if pod.uid in uids]
