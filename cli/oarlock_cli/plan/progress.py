"""How far a plan has got, on stderr, so that its output can be piped."""

import contextlib
import time
from collections.abc import Iterator

from rich.console import Console

from oarlock_cli.plan.forecast import OnProgress

_SECONDS_BETWEEN_LINES = 5.0


@contextlib.contextmanager
def progress(*, in_logs: bool) -> Iterator[OnProgress]:
    """A terminal gets one line that changes. With `in_logs`, a pipe gets a line now and then."""
    console = Console(stderr=True, highlight=False)
    if console.is_terminal:
        with console.status("Planning") as status:
            yield lambda done, total: status.update(_words(done, total))
        return
    due = 0.0

    def log(done: int, total: int) -> None:
        nonlocal due
        if in_logs and time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            console.print(_words(done, total))

    yield log


def _words(done: int, total: int) -> str:
    return f"Planning: {done:,} of {total:,} keys"
