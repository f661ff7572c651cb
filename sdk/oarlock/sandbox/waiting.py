"""Waiting for a condition."""

import time
from collections.abc import Callable

from oarlock.sandbox.errors import SandboxError

START_SECONDS = 180.0
"""Long enough for a heavily loaded machine. A process that exits is reported at once."""


def wait_until_clear(problem: Callable[[], str], seconds: float = START_SECONDS) -> None:
    """Poll until `problem` returns nothing, or raise SandboxError with its last answer."""
    deadline = time.monotonic() + seconds
    while found := problem():
        if time.monotonic() > deadline:
            raise SandboxError(f"after {seconds:g}s, {found}")
        time.sleep(0.1)
