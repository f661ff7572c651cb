"""One pod's records in the order of their times, told from those of other pods with its name.

A static pod complicates this. The API server has only a mirror of it, with a UID of its own, while
the kubelet's Events give the static pod's UID. One static pod can have several mirrors in turn.
"""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from oarlock.keys import POD
from oarlock_observer.model.records import LONGEST_UID
from oarlock_observer.model.summaries import PodSummary
from oarlock_observer.store.history import BODY, MAX_INTEGER, Filter, Page, read_page
from oarlock_observer.store.summaries import Summaries

_MAX_INSTANCES = 1000
_MAX_OTHER_UIDS = 100


class Timeline(NamedTuple):
    uid: str
    other_uids: list[str]
    page: Page
    """Its extras are the second and the `seq` that order each record."""


class _Instance(NamedTuple):
    """One of the pods that have had a name. Times are microseconds since 1970."""

    uid: str
    static_uid: str
    """For the mirror of a static pod, the UID that the kubelet's Events give."""
    began: int
    ended: int | None


def timeline(
    db: sqlite3.Connection, pod: Filter, size: int, after: tuple[int, int], *, now: datetime
) -> Timeline:
    """`pod` has a namespace, a name, what the caller may read and perhaps a UID."""
    by_name = Filter(namespace=pod.namespace, kind="Pod", name=pod.name, readable=pod.readable)
    instances = _instances(db, by_name, pod.uid)
    found = _find(instances, pod.uid)
    uid, static_uid, began, ended = found or (pod.uid, "", -MAX_INTEGER, None)
    since, until = _static_event_span(instances, found) if found else (None, None)
    named, values = by_name.sql()
    gaps, _ = Filter(source="gap", readable=pod.readable).sql()
    # Kubernetes gives most times in whole seconds, so within one the order of arrival is truer.
    rows = db.execute(
        f"""
        SELECT (SELECT {BODY} FROM records WHERE seq = merged.seq), seq, second, seq FROM (
            SELECT time / 1000000 AS second, seq FROM records INDEXED BY by_name WHERE {named}
                AND (uid = :uid OR uid = '' AND time BETWEEN :began AND :ended
                    OR uid = :static AND source = 'event' AND time > :after AND time <= :through)
            UNION ALL
            SELECT time / 1000000, seq FROM records INDEXED BY gaps WHERE {gaps}
                AND namespace = '' AND observed >= :began AND time <= :ended
        ) AS merged WHERE (second, seq) > (:second, :seq) ORDER BY second, seq LIMIT :limit
        """,
        {
            **values,
            "uid": uid,
            "began": began,
            "ended": ended or MAX_INTEGER,
            "static": static_uid or None,
            "after": since or -MAX_INTEGER,
            "through": until or MAX_INTEGER,
            "second": after[0],
            "seq": after[1],
            "limit": size + 1,
        },
    )
    others = [other.uid for other in instances if other is not found][:_MAX_OTHER_UIDS]
    return Timeline(uid if found else "", others, read_page(db, rows, size, now))


def _instances(db: sqlite3.Connection, by_name: Filter, wanted_uid: str) -> list[_Instance]:
    """The wanted one first, then the latest."""
    named, values = by_name.sql()
    # A late Event must not make an earlier pod the latest, nor an Event with a made-up UID.
    rows = db.execute(
        f"""
        SELECT CAST(uid AS TEXT),
            max(CASE WHEN source = 'pod' AND reason IN ('created', 'deleted') AND json_valid(body)
                THEN json_extract(body, '$.details.staticUID') END),
            CAST(min(time) AS INTEGER),
            max(CASE WHEN source = 'pod' AND reason = 'deleted' THEN CAST(time AS INTEGER) END),
            min(CASE WHEN source = 'pod' THEN seq END) AS first_own
        FROM records INDEXED BY by_name WHERE {named} AND length(uid) BETWEEN 1 AND {LONGEST_UID}
        GROUP BY uid ORDER BY uid = :wanted DESC, first_own DESC, min(time) DESC
        LIMIT {_MAX_INSTANCES}
        """,
        {**values, "wanted": wanted_uid},
    ).fetchall()
    # A static pod can live longer than the record of its creation is kept.
    static_by_mirror = _living_mirrors(db, by_name) if by_name.may_read(POD) else {}
    mirror_by_static = {static: uid for uid, static in static_by_mirror.items()}
    recorded_uids = {uid for uid, *_ in rows}
    static_uids = {static for _, static, *_ in rows} | mirror_by_static.keys()
    instances = []
    for uid, static, began, ended, first_own in rows:
        if first_own or uid not in static_uids:
            instances.append(_Instance(uid, static or static_by_mirror.get(uid, ""), began, ended))
        elif uid in mirror_by_static and mirror_by_static[uid] not in recorded_uids:
            # Only its Events are left.
            instances.insert(0, _Instance(mirror_by_static[uid], uid, began, None))
    return instances


def _find(instances: Sequence[_Instance], uid: str) -> _Instance | None:
    """The one that has this UID or mirrors it. With no UID, the latest."""
    return next((one for one in instances if uid in ("", one.uid, one.static_uid)), None)


def _static_event_span(
    instances: Sequence[_Instance], mirror: _Instance
) -> tuple[int | None, int | None]:
    """After and until when the static pod's Events belong to this mirror, and not to another."""
    others = [one for one in instances if one.static_uid == mirror.static_uid and one is not mirror]
    own_end = mirror.ended or MAX_INTEGER
    earlier_ends = [one.ended for one in others if one.ended and one.ended <= own_end]
    has_later = len(earlier_ends) < len(others)
    return max(earlier_ends, default=None), mirror.ended if has_later else None


def _living_mirrors(db: sqlite3.Connection, by_name: Filter) -> dict[str, str]:
    """The static pod's UID by the mirror's, if the living pod of this name is a mirror."""
    summaries, path = Summaries(db, PodSummary), f"{by_name.namespace}/{by_name.name}"
    summaries.load([path], by="path")
    living = (row.summary for row in summaries.at(path) if row.gone is None)
    return {pod.uid: pod.static_uid for pod in living if pod.static_uid}
