"""One writer and a few readers, each on a thread of its own."""

import asyncio
import contextlib
import ctypes
import fcntl
import os
import queue
import shutil
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from oarlock.errors import OarlockError
from oarlock_observer.store import schema
from oarlock_observer.store.backup import make_room_for_upgrade, restore_if_asked

T = TypeVar("T")

READERS = 4
_RESERVED_BYTES = 256 << 10
_WAL_BYTES = 16 << 20


class StorageError(OarlockError):
    """The database could not be read or written. A failed write has changed nothing."""


class Database:
    def __init__(self, path: Path) -> None:
        """Opens or creates the file, and migrates it. This blocks."""
        self.path = path
        with contextlib.ExitStack() as opened:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                lock = opened.enter_context(Path(f"{path}.lock").open("ab", buffering=0))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Opening needs a little room even on a full disk, so the lock file reserves some.
                lock.truncate(0)
                restore_if_asked(path)
                has_room = make_room_for_upgrade(path)
                self._writer = opened.enter_context(contextlib.closing(self._connect()))
                self._prepare_writer(back_up=has_room)
                with contextlib.suppress(OSError):
                    lock.write(os.urandom(_RESERVED_BYTES))
                self._idle_readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
                for _ in range(READERS):
                    reader = opened.enter_context(contextlib.closing(self._connect()))
                    # Every commit empties a reader's cache, so a large one would not help.
                    reader.executescript("PRAGMA query_only = ON; PRAGMA cache_size = -512")
                    self._idle_readers.put(reader)
            except BlockingIOError:
                raise StorageError(f"another observer is using {path}") from None
            except (OSError, sqlite3.Error) as error:
                raise StorageError(f"cannot open the database {path}: {error}") from None
            self._write_pool = opened.enter_context(ThreadPoolExecutor(1, "writer"))
            self._read_pool = opened.enter_context(ThreadPoolExecutor(READERS, "reader"))
            self.close = opened.pop_all().close

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run as one transaction, which is on disk when this returns."""
        return await asyncio.wrap_future(self.submit(work))

    def submit(self, work: Callable[[sqlite3.Connection], T]) -> Future[T]:
        """`write`, for a caller that has no event loop."""
        return self._write_pool.submit(self._in_transaction, work)

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run on one snapshot. It waits for no write, and stops if the caller gives up."""
        abandoned = threading.Event()
        try:
            future = self._read_pool.submit(self._in_snapshot, work, abandoned)
            return await asyncio.wrap_future(future)
        finally:
            abandoned.set()

    async def release_memory(self) -> None:
        """Give back what a burst has left in the writer's cache, and in glibc's free lists."""
        await self.write(lambda db: db.execute("PRAGMA shrink_memory").fetchall())
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)

    def disk_bytes(self) -> int:
        files = (self.path, Path(f"{self.path}-wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def volume(self) -> tuple[int, int]:
        """Its size and what is free, in bytes."""
        usage = shutil.disk_usage(self.path.parent)
        return usage.total, usage.free

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        db.text_factory = lambda data: data.decode(errors="replace")  # or one byte fails a query
        # Migrations and queries sort, and the chart's container has no place for temporary files.
        db.execute("PRAGMA temp_store = MEMORY")
        return db

    def _prepare_writer(self, *, back_up: bool) -> None:
        schema.migrate(self._writer, self.path, back_up=back_up)
        # The log is not under the size cap, so it must be small beside a small volume.
        wal_bytes = min(_WAL_BYTES, self.volume()[0] // 32 or _WAL_BYTES)
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "cache_size = -8192",
            f"wal_autocheckpoint = {wal_bytes // 4096}",
            f"journal_size_limit = {wal_bytes}",
        ):
            self._writer.execute(f"PRAGMA {pragma}")
        self._writer.execute("SELECT count(*) FROM feeds").fetchall()

    def _in_transaction(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            self._writer.execute("BEGIN IMMEDIATE")
            with self._writer:
                return work(self._writer)
        except sqlite3.Error as error:
            full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            cause = "the disk is full" if full else error
            raise StorageError(f"cannot write to {self.path}: {cause}") from None

    def _in_snapshot(
        self, work: Callable[[sqlite3.Connection], T], abandoned: threading.Event
    ) -> T:
        db = self._idle_readers.get()
        try:
            db.set_progress_handler(abandoned.is_set, 200_000)
            db.execute("BEGIN")
            return work(db)
        except sqlite3.Error as error:
            raise StorageError(f"cannot read {self.path}: {error}") from None
        finally:
            db.set_progress_handler(None, 0)
            db.rollback()
            self._idle_readers.put(db)
