"""The directory that holds a sandbox's data, logs and state."""

import fcntl
import json
import os
import shlex
import shutil
import signal
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from oarlock.errors import InvalidInput
from oarlock.sandbox import tools
from oarlock.sandbox.processes import Process
from oarlock.sandbox.waiting import wait_until_clear

_LOCK = "sandbox.lock"


class Directory:
    """A running sandbox holds a lock in it, so a stale pid is never taken for a live one."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.logs = self.path / "logs"
        self._lock: IO[str] | None = None

    def claim(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not (self.path / _LOCK).exists():
                self._refuse_to_overwrite()
            lock = (self.path / _LOCK).open("a+")
            self.logs.mkdir(exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"cannot keep a sandbox in {self.path}: {error.strerror}") from None
        if not _try_lock(lock):
            lock.close()
            raise InvalidInput(
                f"a sandbox is already running in {self.path}: stop it with `oarlock down`, "
                "or choose another --dir"
            )
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        self._lock = lock

    def release(self) -> None:
        if self._lock:
            self._lock.close()

    def owner(self) -> int | None:
        """The pid of the process that runs a sandbox here."""
        try:
            with (self.path / _LOCK).open() as lock:
                return None if _try_lock(lock) else int(lock.read())
        except (OSError, ValueError):
            return None

    def shut_down(self) -> bool:
        """Ask the owner to stop, and wait until it has. Returns whether there was one."""
        if not (pid := self.owner()):
            return False
        os.kill(pid, signal.SIGTERM)
        wait_until_clear(lambda: f"process {pid} still runs" if self.owner() == pid else "")
        return True

    def addresses(self) -> dict[str, str]:
        """By process, from the last state written."""
        try:
            processes = json.loads((self.path / "state.json").read_bytes())["processes"]
            return {name: entry["address"] for name, entry in processes.items()}
        except (OSError, ValueError, LookupError, TypeError):
            return {}

    def write_state(self, processes: Iterable[Process], **more: Any) -> None:
        entries = {
            process.name: {"pid": process.pid, "address": process.address}
            | {
                name.replace("-", "_"): process.settings[name]
                for name in ("probe-address", "admission-address")
                if process.settings.get(name)
            }
            for process in processes
        }
        draft = self.path / "state.json.new"
        draft.write_text(json.dumps({**more, "processes": entries}, indent=2) + "\n")
        draft.replace(self.path / "state.json")

    def write_env(self, variables: dict[str, str]) -> None:
        """A shell file that exports them, and puts kubectl, grpcurl and oarlock on the path."""
        programs = {name: tools.ensure(name) for name in ("kubectl", "grpcurl")}
        if oarlock := shutil.which("oarlock", path=sysconfig.get_path("scripts")):
            programs["oarlock"] = Path(oarlock)
        links = self.path / "bin"
        links.mkdir(exist_ok=True)
        for name, target in programs.items():
            if target != links / name:  # as it is when found on a path that this file set
                (links / name).unlink(missing_ok=True)
                (links / name).symlink_to(target)
        lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        lines.append(f'export PATH={shlex.quote(str(links))}:"$PATH"')
        (self.path / "env").write_text("\n".join(lines) + "\n")

    def _refuse_to_overwrite(self) -> None:
        for name in ("env", "kubeconfig", "state.json", "bin", "pki", "etcd"):
            if (self.path / name).exists():
                raise InvalidInput(
                    f"{self.path} is not a sandbox, and one would overwrite its {name}: "
                    "choose another --dir"
                )


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
