"""The pods that have had one name."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock_observer.decide.pods import PodSummary
from oarlock_observer.model.records import LONGEST_UID
from oarlock_observer.store.summaries import Summaries

_MOST_LIVES = 1000


class Life(NamedTuple):
    """Times are microseconds since 1970."""

    uid: str
    static_uid: str
    """For the mirror of a static pod, the UID that the kubelet's Events give."""
    born: int
    ended: int | None


def lives_of(
    db: sqlite3.Connection, named: str, values: Mapping[str, Any], wanted: str
) -> list[Life]:
    """The one with the `wanted` UID, then the latest. `named` is a condition on `records`."""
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
        GROUP BY uid ORDER BY uid = :wanted DESC, first_own DESC, min(time) DESC LIMIT {_MOST_LIVES}
        """,
        {**values, "wanted": wanted},
    ).fetchall()
    # A static pod can live longer than the record of its creation is kept.
    remembered = {} if values["only_feed"] == "Event" else _static_uids(db, values)
    mirrors = {static: uid for uid, static in remembered.items()}
    known = {uid for uid, *_ in rows}
    statics = {static for _, static, *_ in rows} | mirrors.keys()
    lives = []
    for uid, static, born, ended, first_own in rows:
        if first_own or uid not in statics:
            lives.append(Life(uid, static or remembered.get(uid, ""), born, ended))
        elif uid in mirrors and mirrors[uid] not in known:  # only its Events are left
            lives.insert(0, Life(mirrors[uid], uid, born, None))
    return lives


def find_life(lives: Sequence[Life], uid: str) -> Life | None:
    """The one that has this UID or stands for it. With no UID, the latest."""
    return next((life for life in lives if uid in ("", life.uid, life.static_uid)), None)


def event_span(lives: Sequence[Life], life: Life) -> tuple[int | None, int | None]:
    """After and until when a static pod's Events are this mirror's. One pod can have several."""
    others = [o for o in lives if o.static_uid == life.static_uid and o is not life]
    earlier = [o.ended for o in others if o.ended and not (life.ended and life.ended < o.ended)]
    return max(earlier, default=None), life.ended if len(earlier) < len(others) else None


def _static_uids(db: sqlite3.Connection, values: Mapping[str, Any]) -> dict[str, str]:
    """By the UID of the living pod of this name, if it is a mirror."""
    summaries, path = Summaries(db, PodSummary), "{namespace}/{name}".format_map(values)
    summaries.load([path], by="path")
    living = (entry.summary for entry in summaries.at(path) if entry.gone is None)
    return {pod.uid: pod.static_uid for pod in living if pod.static_uid}
