"""Keeping child processes running, and leaving none behind."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oarlock.errors import InvalidInput, OarlockError, one_line
from oarlock.sandbox.errors import SandboxError
from oarlock.util.backoff import doubled

_STOP_SECONDS = 15.0
_STABLE_SECONDS = 5.0

# Leads the children's process group, and kills it when our end of the pipe closes, which
# happens however we die. The group also keeps a terminal's Ctrl-C from reaching the children.
_REAPER = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]


@dataclass(eq=False)
class Process:
    name: str
    command: list[str]
    settings: dict[str, Any] = field(default_factory=dict)
    """Each becomes a flag, `--name=value`. None leaves it out."""
    env: dict[str, str | None] = field(default_factory=dict)
    """Changes to our own environment. None removes a variable."""
    component: str = ""
    """`gateway` or a controller's name, for a process that is one of Oarlock's."""
    listens: str = ""
    """Its address, where the setting `address` does not give it."""
    probe: Callable[[], str] | None = None
    """Says why it is not ready. Unset means /readyz, if it has the setting `probe-address`."""

    child: subprocess.Popen[bytes] | None = None
    supervised: bool = False
    """Whether it is started again when it dies."""
    started_at: float = 0.0
    log_start: int = 0
    """Where this run begins in the log."""
    quick_deaths: int = 0

    @property
    def address(self) -> str:
        return str(self.settings.get("address") or self.listens)

    @property
    def pid(self) -> int | None:
        """None while it is down."""
        child = self.child
        return child.pid if child and child.returncode is None else None

    def arguments(self) -> list[str]:
        given = ((name, value) for name, value in self.settings.items() if value is not None)
        return [*self.command, *(f"--{name}={_flag_value(value)}" for name, value in given)]


class Supervisor:
    def __init__(self, logs: Path, changed: Callable[[], None]) -> None:
        """`changed` is called whenever a process has started or ended."""
        self._logs = logs
        self._changed = changed
        self._lock = threading.RLock()
        self._reaper = subprocess.Popen(
            _REAPER,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def start(self, process: Process) -> None:
        """It is not restarted before the caller sets `supervised`, so a bad start is reported."""
        with self._lock, self.log_path(process).open("ab") as log:
            if process.pid:
                return
            process.log_start, process.started_at = log.tell(), time.time()
            try:
                process.child = subprocess.Popen(
                    process.arguments(),
                    env=environment(process.env),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=self._reaper.pid,
                )
            except OSError as error:
                raise SandboxError(f"cannot run {process.command[0]}: {error.strerror}") from None
            threading.Thread(
                target=self._follow, args=(process, process.child), daemon=True
            ).start()
            self._changed()

    def stop(self, processes: Iterable[Process], how: int = signal.SIGTERM) -> None:
        """Signal them together, wait for their end, and keep them down."""
        children = []
        with self._lock:
            for process in processes:
                process.supervised = False
                if process.child:
                    children.append(process.child)
                    process.child.send_signal(how)
                    process.child.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + _STOP_SECONDS
        for child in children:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            child.kill()
            child.wait()
        with self._lock:
            self._changed()

    def close(self) -> None:
        """Kill whatever is left in the group, and never report a change again."""
        with self._lock:
            self._changed = lambda: None
        self._reaper.communicate()

    def log_path(self, process: Process) -> Path:
        return self._logs / f"{process.name}.log"

    def exit_error(self, process: Process) -> OarlockError:
        """Why a process ended, in one line."""
        path = self.log_path(process)
        with path.open("rb") as log:
            log.seek(process.log_start)
            lines = log.read().decode(errors="replace").strip().splitlines()
        code = process.child and process.child.returncode
        said = [line[7:] for line in lines if line.lower().startswith("error: ")]
        if said:
            return (InvalidInput if code == 2 else SandboxError)(f"{process.name}: {said[-1]}")
        last = one_line(lines[-1], 300) if lines else "no output"
        return SandboxError(f"{process.name} exited with {code}: {last} (see {path})")

    def _follow(self, process: Process, child: subprocess.Popen[bytes]) -> None:
        child.wait()
        with self._lock:
            self._changed()
            quick = time.time() - process.started_at < _STABLE_SECONDS
            process.quick_deaths = process.quick_deaths + 1 if quick else 0
        while True:
            time.sleep(doubled(0.1, 3, process.quick_deaths))
            with self._lock:
                if not process.supervised or process.child is not child:
                    return
                with contextlib.suppress(SandboxError):
                    self.start(process)
                process.quick_deaths += process.child is child


def environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def _flag_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_flag_value, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
