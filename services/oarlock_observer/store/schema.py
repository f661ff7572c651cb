"""The tables, and the steps from each older version of them."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from oarlock.errors import OarlockError
from oarlock.host.logs import log

APPLICATION_ID = int.from_bytes(b"Oarl")

MIGRATIONS: Sequence[str] = (
    """
    -- Times are microseconds since 1970. `body` is the record as JSON; the rest is for finding it.
    CREATE TABLE records (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id BLOB NOT NULL UNIQUE,
        time INTEGER NOT NULL,
        observed INTEGER NOT NULL,
        source TEXT NOT NULL,
        namespace TEXT NOT NULL,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        uid TEXT NOT NULL,
        owner_kind TEXT NOT NULL,
        owner TEXT NOT NULL,
        node TEXT NOT NULL,
        reason TEXT NOT NULL,
        type TEXT NOT NULL,
        body TEXT NOT NULL
    );
    -- Every index ends in `seq` by itself, which is the order of pages.
    CREATE INDEX by_uid ON records (uid);
    CREATE INDEX by_name ON records (name);
    CREATE INDEX by_owner ON records (owner);
    CREATE INDEX by_node ON records (node);
    CREATE INDEX by_reason ON records (reason);
    CREATE INDEX by_namespace ON records (namespace);
    CREATE INDEX by_time ON records (time);
    CREATE INDEX gaps ON records (source) WHERE source = 'gap';

    -- `key` is a pod's UID, or an Event's namespace/name. `gone` is when it was deleted.
    CREATE TABLE summaries (
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        path TEXT NOT NULL,
        gone INTEGER,
        body TEXT NOT NULL,
        UNIQUE (kind, key)
    );
    CREATE INDEX pods_by_path ON summaries (path) WHERE kind = 'Pod';
    CREATE INDEX by_gone ON summaries (gone) WHERE gone IS NOT NULL;

    CREATE TABLE feeds (kind TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;

    CREATE TABLE receivers (
        receiver TEXT PRIMARY KEY,
        position TEXT NOT NULL DEFAULT '',
        delivered INTEGER NOT NULL DEFAULT 0,
        pruned INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;
    CREATE TABLE backlog (
        receiver TEXT NOT NULL,
        seq INTEGER NOT NULL,
        PRIMARY KEY (receiver, seq)
    ) WITHOUT ROWID;
    -- A throttle's open windows, each with the latest repeat that it holds back.
    CREATE TABLE windows (
        receiver TEXT NOT NULL,
        key TEXT NOT NULL,
        until INTEGER NOT NULL,
        seq INTEGER,
        PRIMARY KEY (receiver, key)
    ) WITHOUT ROWID;
    -- With no receiver, `change` is what could not be read, and `seq` is the gap that says so.
    CREATE TABLE dead_letters (
        seq INTEGER NOT NULL,
        receiver TEXT NOT NULL,
        time INTEGER NOT NULL,
        error TEXT NOT NULL,
        change BLOB,
        UNIQUE (seq, receiver)
    );
    """,
    """
    -- For changes, writes and their gaps, the kind that a reader must be allowed to list, such as
    -- `Deployment.apps`. It is empty for pod transitions, Events and their gaps.
    ALTER TABLE records ADD COLUMN group_kind TEXT NOT NULL DEFAULT '';
    CREATE TABLE kinds (group_kind TEXT PRIMARY KEY) WITHOUT ROWID;
    """,
)
"""Entry n leads from version n to n + 1. Add entries; never change one that has been released."""


def check(db: sqlite3.Connection, path: Path, migrations: Sequence[str] = MIGRATIONS) -> int:
    """The file's version, 0 if it is empty. Refuses a file that is not ours to change."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and (version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        raise OarlockError(f"{path} is a database of some other program")
    if version > len(migrations):
        raise OarlockError(
            f"{path} has schema version {version}, and this observer knows only up to "
            f"{len(migrations)}: run the newer observer, or restore the backup that it took"
        )
    return version


def migrate(db: sqlite3.Connection, path: Path, migrations: Sequence[str] = MIGRATIONS) -> None:
    """Bring the file to the latest version, wholly or not at all, after backing it up."""
    version = check(db, path, migrations)
    if version == len(migrations):
        return
    if version:
        backup = path.with_name(f"{path.name}.v{version}.backup")
        copy(db, backup)
        log.info("migrating the database", version=version, backup=str(backup))
    else:
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    try:
        db.executescript(
            f"BEGIN IMMEDIATE; {';'.join(migrations[version:])};"
            f"PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {len(migrations)}; COMMIT"
        )
    finally:
        db.rollback()


def copy(db: sqlite3.Connection, target: Path) -> None:
    """A consistent copy, even while others write. `target` appears only once it is whole."""
    partial = target.with_name(f"{target.name}.partial")
    partial.unlink(missing_ok=True)
    other = sqlite3.connect(partial)
    try:
        db.backup(other)
        other.execute("PRAGMA journal_mode = DELETE")
        other.close()
        partial.replace(target)
    finally:
        other.close()
        partial.unlink(missing_ok=True)
