"""Backing up a running observer's database, and restoring one at its next start."""

import sqlite3
from contextlib import closing
from pathlib import Path

from oarlock.errors import OarlockError
from oarlock.host.logs import log
from oarlock_observer.store import schema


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
