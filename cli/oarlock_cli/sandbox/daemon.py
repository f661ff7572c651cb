"""Owning a sandbox until told to stop, in this terminal or in the background."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType

from rich.console import Console

from oarlock.sandbox.options import Options
from oarlock_cli.sandbox.welcome import welcome

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(directory: Path, options: Options, *, detach: bool) -> None:
    let_go = _detach() if detach else None
    # Imported after the fork, which gRPC does not survive.
    from oarlock.sandbox.stack import Stack

    for stop_signal in _STOP_SIGNALS:
        if stop_signal != signal.SIGHUP or signal.getsignal(stop_signal) != signal.SIG_IGN:  # nohup
            signal.signal(stop_signal, _interrupt)
    console = Console(highlight=False, soft_wrap=True)
    stack = Stack(directory, options)
    ready = False
    try:
        stack.install_tools()
        with Console(stderr=True).status("Starting the sandbox"):
            stack.up()
        ready = True
        console.print(welcome(stack, directory, detached=detach))
        if let_go:
            let_go(stack.dir / "logs" / "sandbox.log")
        while True:
            signal.pause()
    except KeyboardInterrupt:
        if not ready:
            sys.exit(130)
    finally:
        stack.down()


def _interrupt(number: int, frame: FrameType | None) -> None:
    """A second signal ends us at once, and so kills every child."""
    for stop_signal in _STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_DFL)
    raise KeyboardInterrupt


def _detach() -> Callable[[Path], None]:
    """Fork, and return only in the child, which speaks on our terminal until it lets go.

    The parent exits with 0 at that moment, or else as the child does.
    """
    waiting, telling = os.pipe()
    if child := os.fork():
        os.close(telling)
        for stop_signal in _STOP_SIGNALS:
            signal.signal(stop_signal, lambda *_: os.kill(child, signal.SIGTERM))
        if os.read(waiting, 1):
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(code if code > 0 else 1)
    os.close(waiting)
    os.setsid()

    def let_go(log_path: Path) -> None:
        sys.stdout.flush()
        with Path(os.devnull).open() as nothing, log_path.open("a") as log:
            for source, descriptor in ((nothing, 0), (log, 1), (log, 2)):
                os.dup2(source.fileno(), descriptor)
        os.write(telling, b".")
        os.close(telling)

    return let_go
