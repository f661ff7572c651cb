"""Noticing that a controller's source files have changed."""

import contextlib
import importlib.util
from collections.abc import Iterable, Iterator
from pathlib import Path

Stamps = dict[Path, tuple[int, int, int]]


class Sources:
    """Python files, and directories of them, as they were when the code was last loaded."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = set(map(Path, paths))
        self._broken = False
        self._loaded = self.stamps()

    def stamps(self) -> Stamps:
        """They differ after any save, whether it was in place or by a rename."""
        stamps: Stamps = {}
        for file in self._files():
            with contextlib.suppress(OSError):
                stat = file.stat()
                stamps[file] = (stat.st_ino, stat.st_ctime_ns, stat.st_size)
        return stamps

    def changed(self) -> list[Path]:
        differences = self._loaded.items() ^ self.stamps().items()
        return sorted({file for file, _ in differences})

    def begin_load(self) -> None:
        """From now on, a save counts as a further change."""
        stamps = self.stamps()
        # Python trusts cached bytecode if the source has the same size and the same whole second.
        for file, _ in stamps.items() - self._loaded.items():
            with contextlib.suppress(OSError):
                Path(importlib.util.cache_from_source(str(file))).unlink()
        self._loaded = stamps

    def end_load(self, paths: Iterable[str], *, broken: bool) -> None:
        """Follow what the load has used. One that failed has not seen all that the code needs."""
        known = self._loaded.keys() | self.stamps().keys()
        self.paths = set(map(Path, paths)) | (self.paths if broken else set())
        self._broken = broken
        self._loaded = {
            file: self._loaded.get(file, (0, 0, 0)) if file in known else stamp
            for file, stamp in self.stamps().items()
        }

    def _files(self) -> Iterator[Path]:
        for path in self.paths:
            if path.is_dir():
                yield from path.rglob("[!.]*.py")
            elif self._broken:  # the cure may be a module that does not exist yet
                yield from path.parent.glob("[!.]*.py")
            else:
                yield path
