"""The database file: its versions, its backups, its retention and its limits."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from oarlock.errors import OarlockError
from oarlock_observer.store import schema
from oarlock_observer.store.backup import back_up
from oarlock_observer.store.database import Database, StorageError
from oarlock_observer.store.retention import used_bytes
from oarlock_observer.store.sql import scalar
from tests.support.observer.builders import event, pod, running, to_all
from tests.support.observer.history import DAY, prune

OUT = to_all(out={"stdout": {}})


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def test_commits_are_synced_through_a_write_ahead_log(history):
    assert history.run(lambda db: scalar(db, "PRAGMA journal_mode")) == "wal"
    assert history.run(lambda db: scalar(db, "PRAGMA synchronous")) == 2


def test_only_one_observer_opens_a_database(history):
    with pytest.raises(StorageError, match="another observer is using"):
        Database(history.database.path)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (
            f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 99",
            "has schema version 99, and this observer knows only up to",
        ),
        ("CREATE TABLE theirs (a)", "is a database of some other program"),
        (None, "file is not a database"),
    ],
    ids=["newer", "foreign", "garbage"],
)
def test_a_file_that_is_not_ours_to_change_is_refused_untouched(tmp_path, sql, message):
    path = tmp_path / "history.db"
    if sql:
        with connect(path) as db:
            db.executescript(sql)
    else:
        path.write_text("garbage" * 100)
    before = path.read_bytes()
    with pytest.raises(OarlockError, match=message):
        Database(path)
    assert path.read_bytes() == before


def test_a_migration_is_backed_up_first_and_happens_wholly_or_not_at_all(history):
    history.add(pod())
    path, known = history.database.path, len(schema.MIGRATIONS)
    steps = [*schema.MIGRATIONS, "ALTER TABLE records ADD COLUMN extra"]
    with connect(path) as db:
        with pytest.raises(sqlite3.OperationalError):
            schema.migrate(db, path, [*steps, "NOT SQL"])
        assert schema.check(db, path) == known
        schema.migrate(db, path, steps)
        assert scalar(db, "SELECT count(*) FROM records WHERE extra IS NULL") == 2
    with connect(f"{path}.v{known}.backup") as db:
        assert (schema.check(db, path), scalar(db, "SELECT count(*) FROM records")) == (known, 2)


def test_a_backup_takes_the_databases_place_at_the_next_start(history):
    path, kept = history.database.path, history.add(pod())
    assert back_up(path, Path(f"{path}.restore")) == 2
    lost = history.see(pod(running()))
    history.restart()
    assert history.find() == kept
    assert history.see(pod(running())) == lost
    with connect(f"{path}.replaced") as db:
        assert scalar(db, "SELECT count(*) FROM records") == 3


def test_a_backup_overwrites_nothing_and_creates_no_database(history, tmp_path):
    with pytest.raises(OarlockError, match="exists already"):
        back_up(history.database.path, history.database.path)
    with pytest.raises(OarlockError, match="cannot copy"):
        back_up(tmp_path / "typo.db", tmp_path / "copy.db")
    assert not list(tmp_path.glob("[tc]*"))


@pytest.mark.parametrize("length", [0, 10_000])
def test_a_backup_that_was_cut_short_is_not_restored(history, length):
    path, kept = history.database.path, history.add(pod())
    back_up(path, copy := Path(f"{path}.restore"))
    copy.write_bytes(copy.read_bytes()[:length])
    with pytest.raises(OarlockError, match=r"cannot restore .*; nothing was changed"):
        history.restart()
    copy.unlink()
    history.restart()
    assert history.find() == kept


def test_pruning_by_age_counts_the_undelivered_and_causes_no_recording(open_history):
    history = open_history(OUT)
    history.add(pod())
    history.now += 10 * DAY
    young = history.add(event())
    prune(history, later=5 * DAY)
    assert history.find() == history.backlog("out") == young
    assert history.counts("out").pruned == 2
    assert history.relist("Pod", pod()) == []


@pytest.mark.parametrize(("hours", "left"), [(23, 2), (25, 1)])
def test_a_summary_outlives_its_object_by_a_day(history, hours, left):
    history.add(pod(), pod(name="living"))
    history.delete(pod())
    prune(history, later=timedelta(hours=hours))
    assert history.run(lambda db: scalar(db, "SELECT count(*) FROM summaries")) == left


def test_pruning_by_size_takes_the_oldest_and_never_reuses_a_number(history):
    records = history.see(*(event(count=n, message="x" * 4000) for n in range(1, 1001)))
    prune(history, size=2 << 20)
    assert 1 << 20 < history.run(used_bytes) <= 2 << 20
    first, *_ = history.find()
    assert 1 < first.seq < 900
    assert first == records[first.seq - 1]
    prune(history, later=15 * DAY)
    assert history.add(pod())[0].seq == 1001


def churn(history, deleted):
    """Summaries of about 3 MiB, and then records of about 1.5 MiB."""
    events = [event(f"{n:0>200}", uid=f"{n}") for n in range(3000)]
    history.add(*events)
    for part in (events[:-1], events[-1:]) if deleted else ():
        history.now += timedelta(seconds=1)
        history.delete(*part)
    history.see(*(event(count=n) for n in range(1, 2001)))
    return events


def test_deleted_objects_are_forgotten_early_to_make_room_for_the_history(history):
    prune(history)  # from here on, sizes are kept up to date and not measured
    *_, latest = churn(history, deleted=True)
    prune(history, size=2 << 20)
    assert history.run(used_bytes) <= 2 << 20
    assert len(history.find()) > 1500
    assert history.see(latest | {"count": 5})[0].event.delta == 4


def test_living_objects_are_remembered_on_top_of_half_the_size(history):
    events = churn(history, deleted=False)
    prune(history, size=2 << 20)
    assert 1200 < len(history.find()) < 5000
    prune(history, size=2 << 20, room=2 << 20)
    assert len(history.find()) == 100
    assert history.see(*events) == []


def test_a_database_that_cannot_grow_says_so_and_loses_nothing(history):
    kept, big = history.add(pod()), event(message="x" * (1 << 20))
    history.run(lambda db: db.execute("PRAGMA max_page_count = 64").fetchall())
    with pytest.raises(StorageError, match="the disk is full"):
        history.add(big)
    assert (history.find(), history.position("Event").cursor) == (kept, "")
    history.run(lambda db: db.execute("PRAGMA max_page_count = 1000000").fetchall())
    assert len(history.add(big)) == 1
