"""A database of the first release loses nothing in its upgrade, whatever interrupts that."""

import gzip
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from oarlock_observer.store import schema
from oarlock_observer.store.database import Database, StorageError
from tests.support.observer import interrupted_upgrade
from tests.support.observer.history import FORMATS

LATEST = len(schema.MIGRATIONS)


@pytest.fixture
def released(tmp_path):
    path = tmp_path / "volume" / "history.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as db:
        db.executescript((FORMATS / "v1.sql").read_text() + "PRAGMA journal_mode = WAL;")
    return path


def contents(path):
    """The version, and every row in the columns that the first release has."""
    with closing(sqlite3.connect(":memory:")) as first, closing(sqlite3.connect(path)) as db:
        first.executescript(schema.MIGRATIONS[0])
        rows = {}
        for (table,) in first.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns = ", ".join(row[1] for row in first.execute(f"PRAGMA table_info({table})"))
            rows[table] = sorted(db.execute(f"SELECT {columns} FROM {table}"), key=repr)
        assert all(rows.values())
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return schema.check(db, path), rows


def backups(path):
    return sorted(file.name for file in path.parent.glob("*.backup*"))


STEPS = {
    "half way": ("CREATE TABLE extras", 1),
    "in the backup": (interrupted_upgrade.BACKUP, 1),
    "at the first change": ("ALTER TABLE", 1),
    "before the commit": ("COMMIT", 1),
    "after the commit": ("journal_mode = WAL", LATEST),
}


@pytest.mark.parametrize(
    "when", [pytest.param(when, marks=[pytest.mark.slow] * (when != "half way")) for when in STEPS]
)
def test_an_upgrade_that_is_killed_is_done_again(released, tmp_path, when):
    step, version = STEPS[when]
    _, rows = contents(released)
    command = [sys.executable, "-m", interrupted_upgrade.__name__, released, step]
    assert subprocess.run(command, cwd=Path(__file__).parents[4]).returncode == -signal.SIGKILL
    # In a copy, since looking would do the recovery that is the observer's to do.
    copy = shutil.copytree(released.parent, tmp_path / "copy") / released.name
    assert contents(copy) == (version, rows)

    Database(released).close()
    assert contents(released) == (LATEST, rows)
    assert backups(released) == ["history.db.v1.backup"]
    assert contents(schema.backup_path(released, 1)) == (1, rows)


@pytest.mark.parametrize(
    ("total", "free", "expected"),
    [(10, 9, ["history.db.v1.backup"]), (2, 1, ["history.db.v1.backup.gz"]), (10, 0.2, [])],
    ids=["a roomy volume", "a database that fills half of it", "a nearly full one"],
)
def test_the_backup_leaves_the_database_its_room(
    released, tmp_path, monkeypatch, total, free, expected
):
    size, (_, rows) = released.stat().st_size, contents(released)
    volume = SimpleNamespace(total=int(total * size), free=int(free * size))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: volume)
    Path(f"{released}.v1.backup.gz.partial").write_text("of an upgrade that was killed")
    Database(released).close()
    assert (contents(released), backups(released)) == ((LATEST, rows), expected)
    for compressed in released.parent.glob("*.gz"):
        (tmp_path / "unpacked").write_bytes(gzip.decompress(compressed.read_bytes()))
        assert contents(tmp_path / "unpacked") == (1, rows)


def test_an_upgrade_that_runs_out_of_room_says_so_and_changes_nothing(released, monkeypatch):
    def connect(database, original=Database._connect):
        db = original(database)
        db.execute("PRAGMA max_page_count = 1")  # no more than it has
        return db

    before = contents(released)
    monkeypatch.setattr(Database, "_connect", connect)
    with pytest.raises(StorageError, match="disk is full"):
        Database(released)
    assert contents(released) == before
