"""Files that the kubelet replaces under a running process: certificates and tokens."""

import time
from pathlib import Path

from oarlock.errors import InvalidInput

_FRESH_SECONDS = 1.0


class ChangingFiles:
    def __init__(self, *paths: Path) -> None:
        self._paths = paths
        try:
            self._contents = self._load()
        except OSError as error:
            raise InvalidInput(f"cannot read {error.filename}: {error.strerror}") from None
        self._read_at = time.monotonic()

    def read(self) -> tuple[bytes, ...]:
        """The contents, at most a second old. A file caught mid-replacement keeps its last."""
        if time.monotonic() - self._read_at >= _FRESH_SECONDS:
            self._read_at = time.monotonic()
            try:
                contents = self._load()
            except OSError:
                return self._contents
            if all(contents):
                self._contents = contents
        return self._contents

    def _load(self) -> tuple[bytes, ...]:
        return tuple(path.read_bytes() for path in self._paths)
