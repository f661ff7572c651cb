"""Runs a sandbox until a signal stops it, in this terminal or in the background."""

import os
import signal
import sys
from pathlib import Path
from types import FrameType

from rich.console import Console

from oarlock.sandbox.options import Options
from oarlock_cli.sandbox.reloading import keep_reloading
from oarlock_cli.sandbox.welcome import welcome

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(directory: Path, options: Options, *, detach: bool, reload: bool = False) -> None:
    parent_pipe = _fork_to_background() if detach else None
    # Imported after the fork, which gRPC does not survive.
    from oarlock.sandbox.stack import Stack

    _interrupt_on_stop_signals()
    console = Console(highlight=False, soft_wrap=True)
    stack = Stack(directory, options)
    ready = False
    try:
        stack.install_tools()
        with Console(stderr=True).status("Starting the sandbox"):
            stack.up()
        ready = True
        console.print(welcome(stack, directory, detached=detach, reloading=reload))
        if parent_pipe is not None:
            _leave_terminal(parent_pipe, stack.dir / "logs" / "sandbox.log")
        if reload:
            keep_reloading(stack)
        while True:
            signal.pause()
    except KeyboardInterrupt:
        if not ready:
            sys.exit(130)
    finally:
        stack.down()


def _interrupt_on_stop_signals() -> None:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for stop_signal in _STOP_SIGNALS:
        if not (under_nohup and stop_signal == signal.SIGHUP):
            signal.signal(stop_signal, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """A second signal ends us at once, and so kills every child."""
    for stop_signal in _STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_DFL)
    raise KeyboardInterrupt


def _fork_to_background() -> int:
    """Returns only in the child, with the pipe to give to `_leave_terminal`.

    Until then the child prints to the terminal, and the parent waits. The parent exits with 0 at
    that moment or, if the child ends first, with the child's code.
    """
    read_end, write_end = os.pipe()
    if child := os.fork():
        os.close(write_end)
        for stop_signal in _STOP_SIGNALS:
            signal.signal(stop_signal, lambda *_: os.kill(child, signal.SIGTERM))
        if os.read(read_end, 1):
            os._exit(0)
        _, wait_status = os.waitpid(child, 0)
        code = os.waitstatus_to_exitcode(wait_status)
        os._exit(code if code > 0 else 1)
    os.close(read_end)
    os.setsid()
    return write_end


def _leave_terminal(parent_pipe: int, log_path: Path) -> None:
    """Send all further output to the log, and let the parent exit."""
    sys.stdout.flush()
    with Path(os.devnull).open() as null, log_path.open("a") as log:
        for source, descriptor in ((null, 0), (log, 1), (log, 2)):
            os.dup2(source.fileno(), descriptor)
    os.write(parent_pipe, b".")
    os.close(parent_pipe)
