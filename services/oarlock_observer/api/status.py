"""The details that Status shows."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime, timedelta

from oarlock.times import format_duration, format_time
from oarlock_observer.feed.follower import FeedFollower
from oarlock_observer.feed.write_follower import WriteFollower
from oarlock_observer.model.records import WRITES
from oarlock_observer.model.timestamps import time_from_column
from oarlock_observer.recording.pruner import mebibytes
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.store import history, outbox
from oarlock_observer.store.retention import used_bytes
from oarlock_observer.store.sql import scalar


async def details(
    writer: HistoryWriter, followers: Iterable[FeedFollower], writes: WriteFollower | None = None
) -> dict[str, str]:
    database, pruner = writer.database, writer.pruner
    values, by_receiver = await database.read(
        lambda db: (_history_details(db), outbox.receiver_counts(db))
    )
    problem = pruner.lack_of_space() or writer.problem or pruner.problem
    values |= {
        "disk.state": problem or "ok",
        "disk.files": mebibytes(database.disk_bytes()),
        "disk.limit": mebibytes(pruner.size_limit()),
        "disk.free": mebibytes(database.volume()[1]),
        "history.unreadable_changes": by_receiver.pop("", outbox.ReceiverCounts()).dead_letters,
    }
    for follower in followers:
        values |= _prefixed(f"feed.{follower.kind}", _feed_details(follower))
    if writes:
        values |= _prefixed(f"feed.{WRITES}", writes.details())
    for name in sorted({*writer.workers, *by_receiver}):
        worker, counts = writer.workers.get(name), by_receiver.get(name, outbox.ReceiverCounts())
        if worker or counts.backlog or counts.held or counts.dead_letters:
            state = worker.state if worker else "not in the routes file"
            last_error = worker.last_error if worker else ""
            about = {"state": state, "last_error": last_error, **vars(counts)}
            values |= _prefixed(f"receiver.{name}", about)
    return {key: _format(value) for key, value in values.items() if value not in (None, "")}


def _history_details(db: sqlite3.Connection) -> dict[str, object]:
    # Pruning takes the oldest and nothing else, so the numbers have no holes.
    first, last = scalar(db, "SELECT min(seq) FROM records"), history.last_seq(db)
    oldest = scalar(db, "SELECT observed FROM records WHERE seq = ?", first)
    gaps = "FROM records INDEXED BY gaps WHERE source = 'gap'"
    missed = f"{gaps} AND namespace = '' AND group_kind = ''"  # of Pods and Events
    latest_gap = scalar(db, f"SELECT observed {missed} ORDER BY seq DESC LIMIT 1")
    return {
        "history.records": last - first + 1 if first else 0,
        "history.last_seq": last,
        "history.since": time_from_column(oldest),
        "history.gaps": scalar(db, f"SELECT count(*) {missed}"),
        "history.last_gap": time_from_column(latest_gap),
        "disk.used": mebibytes(used_bytes(db)),
    }


def _feed_details(follower: FeedFollower) -> dict[str, object]:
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


def _prefixed(prefix: str, values: dict[str, object]) -> dict[str, object]:
    return {f"{prefix}.{key}": value for key, value in values.items()}


def _format(value: object) -> str:
    return format_time(value) if isinstance(value, datetime) else str(value)
