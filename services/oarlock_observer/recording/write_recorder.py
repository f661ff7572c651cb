"""Stores the controllers' writes, their deliveries and the journals' positions, all at once."""

import sqlite3

from oarlock_observer.decide.writes import JournalReader
from oarlock_observer.recording.batch import BatchResult, RecordingPolicy
from oarlock_observer.recording.deliveries import Routable, queue_deliveries
from oarlock_observer.store import history
from oarlock_observer.store.positions import FeedPosition, save_journals


def store_writes(
    db: sqlite3.Connection, policy: RecordingPolicy, read: JournalReader
) -> BatchResult:
    records = history.append(db, read.records)
    receivers = queue_deliveries(db, policy, ((record, Routable()) for record in records))
    save_journals(db, read.journals)
    return BatchResult(FeedPosition(), records, receivers)
