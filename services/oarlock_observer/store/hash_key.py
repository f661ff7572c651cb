"""The key for hashing the values that must not be kept.

It lies beside the database and not in it, so that a backup gives no way to guess at those values.
"""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from oarlock.errors import describe
from oarlock.host.logs import log

_BYTES = 32


def load(database: Path) -> bytes:
    """Makes one if there is none. One that cannot be saved serves until the next start."""
    path = Path(f"{database}.key")
    with suppress(OSError):
        if len(key := path.read_bytes()) == _BYTES:
            return key
    key = secrets.token_bytes(_BYTES)
    try:
        path.touch(0o600)
        with path.open("wb", buffering=0) as file:
            file.write(key)
            os.fsync(file.fileno())
    except OSError as error:
        log.warning("hash key not saved", path=str(path), error=describe(error))
    return key
