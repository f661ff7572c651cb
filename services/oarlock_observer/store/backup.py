"""Backing up a running observer's database, or one before its upgrade, and restoring one."""

import gzip
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from oarlock.errors import OarlockError, describe
from oarlock.host.logs import log
from oarlock_observer.store import schema

_SHARE_OF_VOLUME = 0.25
"""The most that a copy may take for good, since the database itself grows to 70%."""
_ROOM_TO_MIGRATE = 0.25
"""Of the database's size: new tables and indexes, which the log holds a second time."""


def back_up(database: Path, target: Path) -> int:
    """Returns the number of records in the copy."""
    if target.exists():
        raise OarlockError(f"{target} exists already")
    try:
        with closing(_open(database)) as db:
            schema.check(db, database)
            schema.copy(db, target)
        with closing(_open(target)) as db:
            return int(db.execute("SELECT count(*) FROM records").fetchone()[0])
    except (sqlite3.Error, OSError) as error:
        raise OarlockError(f"cannot copy {database} to {target}: {error}") from None


def make_room_for_upgrade(database: Path) -> bool:
    """Returns whether a migration has room for a plain copy. If not, leaves a compressed one.

    Call it while this process has no connection: closing the file would drop SQLite's locks.
    """
    if not database.exists():
        return True
    with closing(_open(database)) as db:
        version = schema.check(db, database)
        if version in (0, len(schema.MIGRATIONS)):
            return True
        whole = not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    plain = schema.backup_path(database, version)
    for earlier in ("", ".partial", ".gz", ".gz.partial"):  # of an upgrade that was cut short
        Path(f"{plain}{earlier}").unlink(missing_ok=True)
    size, volume = database.stat().st_size, shutil.disk_usage(database.parent)
    if not volume.total or size <= min(volume.total * _SHARE_OF_VOLUME, volume.free / 2):
        return True
    if not whole:
        raise OarlockError(
            f"cannot back up {database} for its upgrade: another program has it open"
        )
    try:
        _compress(database, Path(f"{plain}.gz"), keep_free=size * _ROOM_TO_MIGRATE)
    except OSError as error:
        # The migration is one transaction. Only the way back to the older observer is lost.
        log.warning("upgrading the database with no backup", error=describe(error))
    return False


def _compress(source: Path, target: Path, *, keep_free: float) -> None:
    partial = Path(f"{target}.partial")
    try:
        with source.open("rb") as original, partial.open("wb") as file:
            with gzip.open(file, "wb", compresslevel=1) as compressed:
                shutil.copyfileobj(original, compressed)
            file.flush()
            os.fsync(file.fileno())
        if shutil.disk_usage(target.parent).free < keep_free:
            raise OSError("a compressed copy would leave no room for the migration")
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def restore_if_asked(database: Path) -> None:
    """Put `DATABASE.restore` in the database's place. Each step may be cut short and repeated."""
    backup = Path(f"{database}.restore")
    if not backup.exists():
        return
    try:
        with closing(_open(backup)) as db:
            if not schema.check(db, backup):
                raise sqlite3.DatabaseError("it is empty")
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            # Files have grown since the backup. Cutting them back to its offsets would lose lines.
            db.execute("UPDATE receivers SET position = ''")
    except sqlite3.Error as error:
        raise OarlockError(f"cannot restore {backup}: {error}; nothing was changed") from None
    replaced = f"{database}.replaced"
    if database.exists():
        Path(f"{replaced}-wal").unlink(missing_ok=True)
    for suffix in ("", "-wal", "-shm"):
        if (part := Path(f"{database}{suffix}")).exists():
            part.replace(f"{replaced}{suffix}")
    backup.replace(database)
    log.warning("database restored from a backup", previous=replaced)


def _open(path: Path) -> sqlite3.Connection:
    """Never creates the file."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, isolation_level=None)
