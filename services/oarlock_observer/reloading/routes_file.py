"""Loading the routes file at the start, and again whenever it has changed."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from oarlock import Attention
from oarlock.errors import InvalidInput, describe
from oarlock.host.logs import log
from oarlock.times import Clock, format_time
from oarlock_observer import metrics
from oarlock_observer.routing.base import Mode
from oarlock_observer.routing.loading import BadRoutes, Reading
from oarlock_observer.routing.routes import Routes
from oarlock_observer.routing.source import Finding, Source

_POLL_SECONDS = 1.0
"""By reading it, since a ConfigMap is replaced through links and a size or time can repeat."""
_UNFINISHED_SECONDS = 15.0
"""How long a file must stay as it is, if it looks as though its writer had stopped half way."""
_RETRY_SECONDS = 10.0
"""A refused file can become good with no change, when a TLS file that it names arrives."""
_FAULTS_SHOWN = 20

Apply = Callable[[Routes], Awaitable[None]]
"""Puts routes into force. If it raises, it has changed nothing."""


class RoutesFile:
    def __init__(
        self, path: Path | None, environ: Mapping[str, str], clock: Clock, *, compatible: bool
    ) -> None:
        self._path = path
        self._environ = environ
        self._clock = clock
        self._mode = Mode(compatible)
        self._in_force = ""
        """The text of the last good file."""
        self._unset_at_start: Collection[str] = ()
        self._loaded_at = clock()
        self._faults: Sequence[str] = ()
        self._refused_at: datetime | None = None

    def load(self) -> Routes:
        """For the start. Raises InvalidInput."""
        if not self._path:
            return Routes()
        source = Source.read(self._path)
        reading = Reading(source, self._environ, self._mode)
        try:
            routes, warnings = reading.result()
        except BadRoutes as error:
            if len(error.faults) > 1:  # the error's own line may be too short for them all
                _log_faults(_faults_of(error))
            raise
        self._unset_at_start = reading.unset_variables
        self._note_loaded(source, warnings)
        return routes

    async def follow(self, apply: Apply) -> None:
        """A version counts once two reads in a row have found it."""
        if not self._path or self._path.is_fifo() or self._path.is_char_device():
            return
        loop = asyncio.get_running_loop()
        seen: Source | str = ""
        seen_at = next_try = loop.time()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            found = await asyncio.to_thread(_read, self._path)
            if found != seen:
                seen, seen_at, next_try = found, loop.time(), loop.time()
            elif isinstance(found, str):
                self._note_refused([found])
            elif found.text == self._in_force:
                self._note_good()
            elif loop.time() >= next_try:
                next_try = loop.time() + await self._reload(found, loop.time() - seen_at, apply)

    def details(self) -> dict[str, str]:
        if not self._path:
            return {}
        faults = enumerate(self._faults[:_FAULTS_SHOWN], 1)
        return {
            "routes.state": "refused" if self._faults else "ok",
            "routes.loaded": format_time(self._loaded_at),
            "routes.sha256": hashlib.sha256(self._in_force.encode()).hexdigest(),
            **{f"routes.fault.{number:02}": fault for number, fault in faults},
        }

    def attention(self) -> list[Attention]:
        if not self._faults:
            return []
        first, *others = self._faults
        more = f" (and {len(others)} more)" if others else ""
        problem = (
            "it was refused, so the last good one stays in force, but a restart may fail: "
            f"{first}{more}"
        )
        command = ("oarlock", "routes", "status")
        return [Attention(problem, "the routes file", self._refused_at, command)]

    async def _reload(self, source: Source, age: float, apply: Apply) -> float:
        """Returns the seconds until this text may be tried again."""
        try:
            routes, warnings = await asyncio.to_thread(self._read_changed, source)
            if age < _UNFINISHED_SECONDS and self._looks_unfinished(source, routes):
                return _UNFINISHED_SECONDS - age
            await apply(routes)
        except Exception as error:  # whatever is wrong with it, the last good one goes on
            self._note_refused(_faults_of(error))
            return _RETRY_SECONDS
        self._note_loaded(source, warnings)
        metrics.routes_reloads.labels("loaded").inc()
        log.info("routes file reloaded", receivers=len(routes.receivers))
        return 0

    def _read_changed(self, source: Source) -> tuple[Routes, list[str]]:
        """A new variable may be on its way. Empty, it would make a rule match everything."""
        reading = Reading(source, self._environ, self._mode)
        why = "is not set in the running observer: set it and restart"
        if faults := [
            Finding("error", source.name, line, "", f"${name} {why}")
            for name, line in reading.unset_variables.items()
            if name not in self._unset_at_start
        ]:
            raise BadRoutes(faults)
        return reading.result()

    def _looks_unfinished(self, source: Source, routes: Routes) -> bool:
        """What is recorded under such a file would never get to the receivers that it lacks."""
        names = {receiver.name for receiver in routes.receivers}
        used = {rule.receiver for _, rule in routes.route.rules() if rule.receiver}
        return not used or not used <= names or self._in_force.startswith(source.text)

    def _note_loaded(self, source: Source, warnings: Sequence[str]) -> None:
        self._in_force, self._loaded_at = source.text, self._clock()
        self._note_good()
        for warning in warnings:
            log.warning("check the routes file", warning=warning)

    def _note_good(self) -> None:
        self._faults, self._refused_at = (), None
        metrics.routes_refused.set(0)

    def _note_refused(self, faults: Sequence[str]) -> None:
        if faults != self._faults:
            _log_faults(faults)
            metrics.routes_reloads.labels("refused").inc()
        self._faults, self._refused_at = faults, self._refused_at or self._clock()
        metrics.routes_refused.set(1)


def _read(path: Path) -> Source | str:
    """The file, or why it cannot be read."""
    try:
        return Source.read(path)
    except InvalidInput as error:
        return str(error)


def _faults_of(error: Exception) -> list[str]:
    return list(map(str, error.faults)) if isinstance(error, BadRoutes) else [describe(error)]


def _log_faults(faults: Sequence[str]) -> None:
    for fault in faults:
        log.error("fault in the routes file", fault=fault)
