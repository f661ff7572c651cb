"""Loopback ports that stay ours, even while the process that listens on one is down."""

import fcntl
import os
import random
import socket
import tempfile
from pathlib import Path

from oarlock.sandbox.errors import SandboxError

HOST = "127.0.0.1"

# Below the ephemeral range, so no outgoing connection takes one between two runs of a process.
_RANGE = range(20000, 30000)


class Ports:
    """Each reservation is a lock on a file, which other sandboxes respect and death releases."""

    def __init__(self) -> None:
        self._directory = Path(tempfile.gettempdir(), f"oarlock-ports-{os.getuid()}")
        self._locks: list[int] = []

    def reserve(self, preferred: int | None = None) -> str:
        """An address such as `127.0.0.1:7400`, with the preferred port if that is free."""
        self._directory.mkdir(mode=0o700, exist_ok=True)
        # Not the shared generator: tests seed that, and would all try the same ports.
        candidates = random.SystemRandom().sample(_RANGE, 200)
        for port in [preferred, *candidates] if preferred else candidates:
            if self._take(port):
                return f"{HOST}:{port}"
        raise SandboxError(f"found no free port from {_RANGE.start} to {_RANGE.stop}")

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())

    def _take(self, port: int) -> bool:
        lock = os.open(self._directory / str(port), os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            socket.create_server((HOST, port)).close()
        except OSError:
            os.close(lock)
            return False
        self._locks.append(lock)
        return True


def port_of(address: str) -> int:
    return int(address.rpartition(":")[2])
