"""JSON lines, to a file that holds each record once or to a stream."""

import asyncio
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from oarlock.times import Clock
from oarlock_observer.model.records import SCHEMA, to_line
from oarlock_observer.routing.sink_config import FileConfig, JsonConfig
from oarlock_observer.routing.templated import map_layout
from oarlock_observer.sinks.base import SendResult, Sink, SinkUnavailable, render_each
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.templates import Template, html_safe

T = TypeVar("T")

_DEFAULT_MIB = 100
_STAMP = "%Y-%m-%dT%H-%M-%S.%f"
_RECORD_START = f'{{"schema":{SCHEMA},"id":"'
_EVENT_START = '{"metadata":{"name":"'
_VARIES = "{{"
"""JSON never has this outside a string, and no plain text has it."""
_LARGEST_BATCH = 16 << 20
"""More than this past the committed offset is not our unfinished work, and is left alone."""

_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_stream_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class _LineSink(Sink):
    def __init__(self, config: JsonConfig, options: SinkOptions) -> None:
        super().__init__(options)
        self._json_config = config

    def preview(self, item: Outgoing) -> str:
        return item.line(self._json_config)

    def _lines(self, items: Sequence[Outgoing], result: SendResult) -> dict[int, bytes]:
        """By `seq`."""
        rendered = render_each(items, self.preview, result)
        return {item.seq: f"{line}\n".encode() for item, line in rendered}


class StreamSink(_LineSink):
    """For stdout, a device or a pipe, where nothing that is written can be taken back."""

    def __init__(self, config: JsonConfig, path: str, options: SinkOptions) -> None:
        super().__init__(config, options)
        self._path = path
        self._lock = _stream_locks[path]

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        lines = self._lines(items, result)
        await _in_thread(self._path, lambda: self._write(lines.values()))
        result.delivered += lines

    def _write(self, lines: Iterable[bytes]) -> None:
        descriptor = _STANDARD_STREAMS.get(self._path)
        # A write for each line, so that on a shared pipe the logs fall between lines.
        with self._lock, open(descriptor or self._path, "ab", closefd=not descriptor) as stream:
            for line in lines:
                stream.write(line)
                stream.flush()


class FileSink(_LineSink):
    """Its position is `inode:offset`. Our lines past that were never committed, and are cut off."""

    def __init__(self, config: FileConfig, path: Path, clock: Clock, options: SinkOptions) -> None:
        super().__init__(config, options)
        self._config = config
        self._clock = clock
        self._path = path
        self._line_start = _line_start(config, options.compatible).encode()

    async def prepare(self, position: str) -> str:
        return await _in_thread(self._path, lambda: self._prepare(position))

    async def send(self, items: Sequence[Outgoing], result: SendResult) -> None:
        lines = self._lines(items, result)
        data = b"".join(lines.values())
        result.position = await _in_thread(self._path, lambda: self._append(data))
        result.delivered += lines

    def _prepare(self, position: str) -> str:
        """Cut off what was not committed, and rotate the file if it is full."""
        inode, _, offset = position.partition(":")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a+b") as file:
            found = os.fstat(file.fileno())
            size = found.st_size
            same_file = inode == str(found.st_ino) and offset.isdecimal()
            extra = size - int(offset) if same_file else 0
            if 0 < extra <= _LARGEST_BATCH and self._is_ours(
                os.pread(file.fileno(), extra, size - extra)
            ):
                size = file.truncate(size - extra)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # somebody else's last line
                size += file.write(b"\n")
        if size >= (self._config.maxsize or _DEFAULT_MIB) << 20:
            self._rotate()
            return self._prepare("")
        if inode != str(found.st_ino):
            _sync_directory(self._path.parent)
        return f"{found.st_ino}:{size}"

    def _is_ours(self, lines: bytes) -> bool:
        """A crash can cut the last line short, and a power cut can leave zeros for any part."""
        starts = (line[: len(self._line_start)].partition(b"\0")[0] for line in lines.split(b"\n"))
        return all(map(self._line_start.startswith, starts))

    def _append(self, data: bytes) -> str:
        with self._path.open("ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            return f"{os.fstat(file.fileno()).st_ino}:{file.tell()}"

    def _rotate(self) -> None:
        path, config, now = self._path, self._config, self._clock()
        path.rename(path.with_stem(f"{path.stem}-{now.strftime(_STAMP)}"))
        newest_first = sorted(self._backups(), reverse=True)
        for index, (made, backup) in enumerate(newest_first):
            too_old = config.maxage and now - made > timedelta(days=config.maxage)
            too_many = config.maxbackups and index >= config.maxbackups
            if too_old or too_many:
                backup.unlink(missing_ok=True)

    def _backups(self) -> list[tuple[datetime, Path]]:
        stem, suffix = (part.replace("%", "%%") for part in (self._path.stem, self._path.suffix))
        backups = []
        for other in self._path.parent.iterdir():
            try:
                made = datetime.strptime(other.name, f"{stem}-{_STAMP}{suffix}").replace(tzinfo=UTC)
            except ValueError:
                continue
            backups.append((made, other))
        return backups


def _line_start(config: JsonConfig, compatible: bool) -> str:
    """What each of our lines begins with. For a layout, all up to its first action."""
    if not config.has_layout(compatible):
        return _EVENT_START if compatible else _RECORD_START

    def text_of(template: Template) -> str:
        return template.text if template.is_plain else _VARIES

    line = to_line(map_layout(config.layout, text_of, sort=compatible)).partition(_VARIES)[0]
    return html_safe(line) if compatible else line


def _sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


async def _in_thread(path: Path | str, work: Callable[[], T]) -> T:
    """Not in a pool: a stuck pipe or mount must hold up neither other sinks nor the exit."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(result)
    except OSError as error:
        raise SinkUnavailable(f"cannot write to {path}: {error.strerror}") from None
