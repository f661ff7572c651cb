"""`python -m oarlock_observer.backup DATABASE COPY`, while the observer runs or not."""

import argparse
from pathlib import Path

from oarlock.errors import OarlockError, describe
from oarlock_observer.store.backup import back_up


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m oarlock_observer.backup", description="Copy the observer's database."
    )
    parser.add_argument("database", type=Path)
    parser.add_argument("copy", type=Path)
    arguments = parser.parse_args()
    try:
        print(f"copied {back_up(arguments.database, arguments.copy)} records to {arguments.copy}")
    except OarlockError as error:
        parser.exit(1, f"error: {describe(error)}\n")


if __name__ == "__main__":
    main()
