"""Opens a database, and SIGKILLs itself at one step of the upgrade.

    python -m tests.support.observer.interrupted_upgrade DATABASE STEP

A step is the renaming of the backup, or a statement that holds the text STEP.
"""

import os
import signal
import sqlite3
import sys
from pathlib import Path

from oarlock_observer.store.database import Database

BACKUP = "the backup"


def main(path, step):
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    def connect(*arguments, original=sqlite3.connect, **options):
        db = original(*arguments, **options)
        db.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the disk
        db.set_trace_callback(lambda sql: step in sql and die())
        return db

    sqlite3.connect = connect
    if step == BACKUP:
        Path.replace = die
    Database(Path(path)).close()


if __name__ == "__main__":
    main(*sys.argv[1:])
