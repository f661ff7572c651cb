"""How far a plan has got, on stderr, so that its output can be piped."""

import contextlib
import time
from collections.abc import Iterator

from rich.console import Console

from oarlock_cli.plan.forecast import OnProgress

_SECONDS_BETWEEN_LINES = 5.0


@contextlib.contextmanager
def progress(*, in_logs: bool) -> Iterator[OnProgress]:
    """A terminal gets one line that changes. With `in_logs`, a pipe gets a few, and the last."""
    console = Console(stderr=True, highlight=False)
    if console.is_terminal:
        with console.status("Planning") as status:
            yield lambda done, total: status.update(_words(done, total))
        return
    due, unsaid = 0.0, ""

    def log(done: int, total: int) -> None:
        nonlocal due, unsaid
        unsaid = _words(done, total) if in_logs else ""
        if unsaid and time.monotonic() >= due:
            console.print(unsaid)
            due, unsaid = time.monotonic() + _SECONDS_BETWEEN_LINES, ""

    yield log
    if unsaid:  # or the log would seem to stop short
        console.print(unsaid)


def _words(done: int, total: int) -> str:
    return f"Planning: {done:,} of {total:,} keys"
