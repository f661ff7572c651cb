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

    -- It leaves out nearly all records about pods, which are found by their UID.
    CREATE INDEX by_object ON records (name, namespace, kind, time) WHERE kind != 'Pod' OR uid = '';
    -- The columns are those of `owners.Owned`.
    CREATE TABLE owners (
        uid TEXT NOT NULL,
        kind TEXT NOT NULL,
        namespace TEXT NOT NULL,
        name TEXT NOT NULL,
        owner_kind TEXT NOT NULL,
        owner TEXT NOT NULL,
        owner_uid TEXT NOT NULL,
        began INTEGER NOT NULL,
        ended INTEGER,
        node TEXT NOT NULL,
        arrived INTEGER,
        departed INTEGER,
        UNIQUE (uid, owner_kind, owner)
    );
    CREATE INDEX owners_by_owner ON owners (namespace, owner);
    CREATE INDEX owners_by_end ON owners (ended) WHERE ended IS NOT NULL;
    -- Not GROUP BY, which would sort every record of a pod in memory.
    CREATE TABLE pods (
        pod, pod_owner, last, began, arrived, departed, PRIMARY KEY (pod, pod_owner)
    ) WITHOUT ROWID;
    INSERT INTO pods SELECT uid, owner, seq, time,
        CASE WHEN node != '' AND reason != 'created' THEN time END,
        CASE WHEN reason IN ('succeeded', 'failed', 'deleted') THEN time END
    FROM records NOT INDEXED WHERE source = 'pod' AND owner != ''
    ON CONFLICT (pod, pod_owner) DO UPDATE SET
        last = max(last, excluded.last),
        began = min(began, excluded.began),
        arrived = coalesce(min(arrived, excluded.arrived), arrived, excluded.arrived),
        departed = coalesce(min(departed, excluded.departed), departed, excluded.departed);
    -- The pods that have records, and then the living ones whose records have all been pruned.
    WITH known AS (
        SELECT uid, namespace, name, node, began, arrived, departed,
            json_extract(body, '$.owner') AS reference,
            CASE WHEN NOT EXISTS (
                SELECT 1 FROM summaries WHERE kind = 'Pod' AND key = records.uid AND gone IS NULL
            ) THEN observed END AS ended
        FROM pods CROSS JOIN records ON seq = last WHERE json_valid(body)
        UNION ALL
        SELECT key, json_extract(body, '$.namespace'), json_extract(body, '$.name'),
            coalesce(json_extract(body, '$.subject.node'), ''), 0, 0,
            CASE WHEN json_extract(body, '$.phase') IN ('Succeeded', 'Failed') THEN 0 END,
            json_extract(body, '$.subject.owner'), NULL
        FROM summaries WHERE kind = 'Pod' AND gone IS NULL AND json_valid(body)
    ), versioned AS (
        SELECT *, coalesce(json_extract(reference, '$.apiVersion'), '') AS version
        FROM known WHERE json_valid(reference)
    )
    INSERT OR IGNORE INTO owners SELECT uid, 'Pod', namespace, name,
        rtrim(
            json_extract(reference, '$.kind') || '.' || substr(version, 1, instr(version, '/')),
            './'
        ),
        json_extract(reference, '$.name'), coalesce(json_extract(reference, '$.uid'), ''),
        began, ended, node, arrived, departed
    FROM versioned;
    DROP TABLE pods;

    -- For an Event's record, the rest of kubernetes-event-exporter's payload.
    CREATE TABLE extras (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
    -- The annotations for a payload, until the receiver that needs them has had the record.
    CREATE TABLE annotations (
        seq INTEGER NOT NULL,
        receiver TEXT NOT NULL,
        body TEXT NOT NULL,
        UNIQUE (seq, receiver)
    );
    CREATE TRIGGER repeat_replaced AFTER UPDATE OF seq ON windows WHEN NEW.seq != OLD.seq BEGIN
        DELETE FROM annotations WHERE seq = OLD.seq AND receiver = OLD.receiver;
    END;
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


def backup_path(path: Path, version: int) -> Path:
    return path.with_name(f"{path.name}.v{version}.backup")


def migrate(
    db: sqlite3.Connection,
    path: Path,
    migrations: Sequence[str] = MIGRATIONS,
    *,
    back_up: bool = True,
) -> None:
    """Bring the file to the latest version, wholly or not at all, after backing it up."""
    version = check(db, path, migrations)
    if version == len(migrations):
        return
    if version and back_up:
        copy(db, backup_path(path, version))
    if version:
        log.info("migrating the database", version=version)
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
