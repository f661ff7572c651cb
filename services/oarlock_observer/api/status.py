"""The facts that Status shows."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime, timedelta

from oarlock.times import format_duration, format_time
from oarlock_observer.feed.follower import Follower
from oarlock_observer.model.records import from_stored
from oarlock_observer.recording.writer import Journal, mebibytes
from oarlock_observer.store import history, outbox
from oarlock_observer.store.database import scalar
from oarlock_observer.store.retention import used_bytes


async def details(journal: Journal, followers: Iterable[Follower]) -> dict[str, str]:
    database = journal.database
    facts, tallies = await database.read(lambda db: (_history(db), outbox.tallies(db)))
    problem = journal.lack_of_space() or journal.problem or journal.retention_problem
    facts |= {
        "disk.state": problem or "ok",
        "disk.files": mebibytes(database.disk_bytes()),
        "disk.limit": mebibytes(journal.size_limit()),
        "disk.free": mebibytes(database.volume()[1]),
        "history.unreadable_changes": tallies.pop("", outbox.Tally()).dead_letters,
    }
    for follower in followers:
        facts |= _prefixed(f"feed.{follower.kind.name}", _feed(follower))
    for name in sorted({*journal.workers, *tallies}):
        worker, tally = journal.workers.get(name), tallies.get(name, outbox.Tally())
        if worker or tally.backlog or tally.held or tally.dead_letters:
            state = worker.state if worker else "not in the routes file"
            about = {"state": state, "last_error": worker and worker.last_error, **vars(tally)}
            facts |= _prefixed(f"receiver.{name}", about)
    return {key: _shown(value) for key, value in facts.items() if value not in (None, "")}


def _history(db: sqlite3.Connection) -> dict[str, object]:
    # Pruning takes the oldest and nothing else, so the numbers have no holes.
    first, last = scalar(db, "SELECT min(seq) FROM records"), history.head(db)
    oldest = scalar(db, "SELECT observed FROM records WHERE seq = ?", first)
    missed = "FROM records INDEXED BY gaps WHERE source = 'gap' AND namespace = ''"
    latest_gap = scalar(db, f"SELECT observed {missed} ORDER BY seq DESC LIMIT 1")
    return {
        "history.records": last - first + 1 if first else 0,
        "history.last_seq": last,
        "history.since": from_stored(oldest),
        "history.gaps": scalar(db, f"SELECT count(*) {missed}"),
        "history.last_gap": from_stored(latest_gap),
        "disk.used": mebibytes(used_bytes(db)),
    }


def _feed(follower: Follower) -> dict[str, object]:
    return {
        "state": follower.state,
        "problem": follower.problem,
        "cursor": follower.position.cursor,
        "resource_version": follower.position.version,
        "latest_resource_version": follower.latest_version,
        "lag": format_duration(timedelta(seconds=follower.lag_seconds())),
        "last_contact": follower.last_contact,
        "complete_at": follower.position.complete_at,
    }


def _prefixed(prefix: str, facts: dict[str, object]) -> dict[str, object]:
    return {f"{prefix}.{key}": value for key, value in facts.items()}


def _shown(value: object) -> str:
    return format_time(value) if isinstance(value, datetime) else str(value)
