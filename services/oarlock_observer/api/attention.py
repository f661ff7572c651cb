"""What `oarlock status` is told of the receivers and of the disk."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from oarlock import Attention
from oarlock_observer.model.timestamps import time_from_column
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.sinks.delivery import DeliveryWorker
from oarlock_observer.store.sql import scalar

_GRACE_WHILE_RETRYING = timedelta(seconds=10)
_GRACE_WHILE_DELIVERING = timedelta(minutes=2)
_LARGE_BACKLOG = 100
"""A smaller one can be old and still be no trouble: a throttle or a replay has just queued it."""
_DEAD_LETTERS_SHOWN_FOR = timedelta(days=1)
"""Some can never be delivered, and would otherwise be shown until they are pruned."""


class _Waiting(NamedTuple):
    backlog: int
    oldest: datetime | None
    dead_letters: int
    first_refusal: datetime | None
    last_refusal: datetime | None


async def needs_attention(
    writer: HistoryWriter, system_namespace: str, now: datetime
) -> list[Attention]:
    items = []
    if problem := writer.pruner.lack_of_space() or writer.problem:
        volumes = ("kubectl", "get", "pvc", "-n", system_namespace)
        items.append(Attention(f"nothing is stored: {problem}", "the history", command=volumes))
    workers = list(writer.workers.values())
    found = await writer.database.read(lambda db: [_waiting(db, each.name) for each in workers])
    for worker, waiting in zip(workers, found, strict=True):
        items += _of_receiver(worker, waiting, now)
    return items


def _of_receiver(worker: DeliveryWorker, waiting: _Waiting, now: datetime) -> Iterator[Attention]:
    about, command = f"receiver {worker.name}", ("oarlock", "receivers", worker.name)
    backlog = f"a backlog of {_records(waiting.backlog)}"
    _, _, cause = worker.last_error.partition(" ")  # after its time
    if waiting.backlog and worker.state != "ok":
        grace = _GRACE_WHILE_RETRYING if worker.state == "retrying" else timedelta()
        problem = f"it is {worker.state}, with {backlog} that can only grow: {cause}"
        yield Attention(problem, about, waiting.oldest, command, grace)
    elif worker.state == "paused":
        yield Attention(f"it is paused: {cause}", about, command=command)
    elif waiting.backlog > _LARGE_BACKLOG:
        problem = f"it takes records, but is behind, with {backlog}"
        yield Attention(problem, about, waiting.oldest, command, _GRACE_WHILE_DELIVERING)
    if waiting.last_refusal and now - waiting.last_refusal < _DEAD_LETTERS_SHOWN_FOR:
        problem = (
            f"{_records(waiting.dead_letters)} could not be delivered, and became dead letters"
        )
        yield Attention(problem, about, waiting.first_refusal, command)


def _waiting(db: sqlite3.Connection, receiver: str) -> _Waiting:
    backlog = scalar(db, "SELECT count(*) FROM backlog WHERE receiver = ?", receiver)
    head = "SELECT min(seq) FROM backlog WHERE receiver = ?"
    oldest = scalar(db, f"SELECT observed FROM records WHERE seq = ({head})", receiver)
    letters = "SELECT count(*), min(time), max(time) FROM dead_letters WHERE receiver = ?"
    count, first, last = db.execute(letters, (receiver,)).fetchall()[0]
    return _Waiting(backlog, time_from_column(oldest), count, *map(time_from_column, (first, last)))


def _records(count: int) -> str:
    return "1 record" if count == 1 else f"{count:,} records"
