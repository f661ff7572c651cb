"""One page of lanes. Only the records of the pods on it are read."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from oarlock.keys import POD
from oarlock_observer.decide import lanes
from oarlock_observer.decide.lanes import Mark, Span
from oarlock_observer.model.records import WRITES, Record
from oarlock_observer.model.steps import Step
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.store.history import BODY, read_page
from oarlock_observer.store.lanes import pods, steps
from oarlock_observer.store.lanes.wanted import Wanted
from oarlock_observer.store.owners import Owned, Owner
from oarlock_observer.store.sql import to_json
from oarlock_observer.store.story import NODE
from oarlock_observer.store.summaries import Summaries

_MOST_GAPS = 100
_LONGEST_MESSAGE = 200


class Lane(NamedTuple):
    pod: Owned
    spans: list[Span]
    marks: list[Mark]
    deleted: bool


class Group(NamedTuple):
    workload: Owner
    total: int
    marks: list[Mark]
    lanes: list[Lane]


class LanePage(NamedTuple):
    groups: list[Group]
    total: int
    messages: dict[int, str]
    """For each mark, by its record's `seq`."""
    gaps: list[Record]


def find(db: sqlite3.Connection, wanted: Wanted, now: datetime) -> LanePage:
    groups, total = [], 0
    if wanted.kind == NODE:
        groups.append(_group(db, wanted, Owner(NODE.name, "", wanted.name), 0, []))
    for workload, members in pods.by_workload(db, wanted).items():
        first = wanted.offset - total
        shown = members[max(first, 0) : max(first + wanted.page_size, 0)]
        if shown or not members:
            groups.append(_group(db, wanted, workload, len(members), shown))
        total += len(members)
    marked = [mark for group in groups for mark in group.marks]
    marked += [mark for group in groups for lane in group.lanes for mark in lane.marks]
    return LanePage(groups, total, _messages(db, marked), _gaps(db, wanted, groups, now))


def _group(
    db: sqlite3.Connection, wanted: Wanted, workload: Owner, total: int, shown: Sequence[Owned]
) -> Group:
    own = steps.of_workload(db, wanted, workload) if workload.name else []
    summaries = Summaries(db, PodSummary)
    summaries.load(pod.uid for pod in shown)
    found = []
    for pod in shown:
        life, row = steps.of_pod(db, wanted, pod), summaries.get(pod.uid)
        living = row.summary if row and row.gone is None else None
        is_pruned = not any(step.reason == "created" for step in life)
        since = max(wanted.since, pod.began) if is_pruned else wanted.since
        spans = lanes.spans(life, living, since, wanted.until, wanted.resolution)
        deleted = any(step.reason == "deleted" and step.time < wanted.until for step in life)
        found.append(Lane(pod, spans, _marks(wanted, life), deleted))
    return Group(workload, total, _marks(wanted, own), found)


def _marks(wanted: Wanted, found: Sequence[Step]) -> list[Mark]:
    kept = (
        step
        for step in found
        if wanted.since <= step.time < wanted.until
        if wanted.source in ("", step.source) and (step.warning or not wanted.warnings_only)
    )
    return lanes.marks(kept, wanted.column_width)


def _messages(db: sqlite3.Connection, marks: Sequence[Mark]) -> dict[int, str]:
    sql = f"""
        SELECT seq, substr(
            CASE source WHEN 'event' THEN reason || ': ' ELSE '' END
                || CASE WHEN json_valid(body) THEN coalesce(json_extract(body, '$.message'), '')
                    ELSE 'the record is damaged' END,
            1, {_LONGEST_MESSAGE}
        ) FROM json_each(?) CROSS JOIN records ON seq = value
    """
    return dict(db.execute(sql, (to_json([mark.step.seq for mark in marks]),)).fetchall())


def _gaps(
    db: sqlite3.Connection, wanted: Wanted, groups: Sequence[Group], now: datetime
) -> list[Record]:
    """In the feeds of pods, of Events, of writes and of the kinds of these workloads."""
    allowed, values = wanted.allowed.sql()
    kinds = {"", POD.name, WRITES, *(group.workload.kind for group in groups)}
    rows = db.execute(
        f"""
        SELECT {BODY}, seq FROM records INDEXED BY gaps
        WHERE source = 'gap' AND namespace = '' AND name = '' AND observed >= :start AND time < :end
            AND group_kind IN (SELECT value FROM json_each(:kinds)) AND {allowed}
        ORDER BY seq DESC
        """,
        values | {"start": wanted.since, "end": wanted.until, "kinds": to_json(kinds)},
    )
    return read_page(db, rows, _MOST_GAPS, now).records[::-1]
