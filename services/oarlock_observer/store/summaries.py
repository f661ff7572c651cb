"""What is remembered of each object and each feed, apart from the records."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from oarlock.errors import describe
from oarlock.host.logs import log
from oarlock_observer.decide.events import EventSummary
from oarlock_observer.decide.pods import PodSummary
from oarlock_observer.model.records import LONG_AGO, Compact, from_stored, micros
from oarlock_observer.store.database import UNDECODABLE, chunks, insert, scalar

S = TypeVar("S", PodSummary, EventSummary)

_KINDS = {PodSummary: "Pod", EventSummary: "Event"}


class Position(Compact):
    """How far a feed is stored."""

    cursor: str = ""
    version: str = ""
    lists: int = 0
    """How many have been stored to their end."""
    complete_at: datetime | None = None
    """The last time at which nothing was known to be missing."""
    gap: str = ""
    """Why changes were missed, until the list that makes up for them has ended."""

    @property
    def listed(self) -> bool:
        return self.lists > 0


def load_position(db: sqlite3.Connection, kind: str) -> Position:
    body = scalar(db, "SELECT CAST(body AS BLOB) FROM feeds WHERE kind = ?", kind)
    try:
        return Position() if body is None else msgspec.json.decode(body, type=Position)
    except UNDECODABLE:  # without a cursor the feed lists again, and that declares a gap
        latest = "SELECT observed FROM records WHERE source = lower(?) ORDER BY seq DESC LIMIT 1"
        since = from_stored(scalar(db, latest, kind))
        return Position(lists=1, complete_at=since, gap="the stored cursor was damaged")


def save_position(db: sqlite3.Connection, kind: str, position: Position) -> None:
    db.execute("REPLACE INTO feeds VALUES (?, ?)", (kind, _json(position)))


class Remembered(msgspec.Struct, Generic[S], array_like=True, gc=False):
    key: str
    path: str
    """The object's `namespace/name`."""
    gone: int | None
    summary: S


class Summaries(Generic[S]):
    """One transaction's view of one kind's summaries. Load what is needed, change it, `flush`."""

    def __init__(self, db: sqlite3.Connection, type_: type[S]) -> None:
        self._db = db
        self._type: type[S] = type_
        self._kind = _KINDS[type_]
        self._loaded: dict[str, Remembered[S]] = {}
        self._by_path: dict[str, dict[str, Remembered[S]]] = {}
        self._changed: dict[str, Remembered[S]] = {}
        self._forgotten: list[tuple[str, str]] = []

    def load(self, keys: Iterable[str], *, by: str = "key") -> None:
        """`by` is `key` or, for pods, `path`."""
        index = "INDEXED BY pods_by_path" if by == "path" else ""
        type_ = list[Remembered[self._type]]  # type: ignore[name-defined]
        # Bound one by one: an Event's name may hold a NUL, at which json_each would cut it.
        for marks, some in chunks(list(keys)):
            rows = f"FROM summaries {index} WHERE kind = '{self._kind}' AND {by} IN ({marks})"
            at_once = "SELECT json_group_array(json_array(key, path, gone, json(body)))"
            try:
                text = scalar(self._db, f"{at_once} {rows}", *some)
                entries = msgspec.json.decode(text, type=type_)
            except (sqlite3.OperationalError, *UNDECODABLE):
                singly = "SELECT key, CAST(path AS TEXT), CAST(gone AS INTEGER), CAST(body AS BLOB)"
                entries = [self._read(*row) for row in self._db.execute(f"{singly} {rows}", some)]
            for entry in entries:
                if entry.key not in self._loaded:
                    self._keep(entry)

    def get(self, key: str) -> Remembered[S] | None:
        return self._loaded.get(key)

    def at(self, path: str) -> list[Remembered[S]]:
        """The loaded objects that have had this name: the living first, then the latest gone."""
        entries = reversed(self._by_path.get(path, {}).values())  # those of a batch share a time
        return sorted(entries, key=lambda entry: (entry.gone is not None, -(entry.gone or 0)))

    def put(self, key: str, path: str, summary: S) -> None:
        self._changed[key] = entry = Remembered(key, path, None, summary)
        self._keep(entry)

    def mark_gone(self, key: str, now: datetime) -> S:
        self._changed[key] = entry = self._loaded[key]
        entry.gone = micros(now)
        return entry.summary

    def forget(self, entry: Remembered[S]) -> None:
        del self._loaded[entry.key], self._by_path[entry.path][entry.key]
        self._changed.pop(entry.key, None)
        self._forgotten.append((self._kind, entry.key))

    def living(self) -> list[tuple[str, str]]:
        """The key and path of every object that is not known to be gone."""
        self.flush()
        sql = "SELECT json_group_array(json_array(CAST(key AS TEXT), CAST(path AS TEXT)))"
        rows = scalar(self._db, f"{sql} FROM summaries WHERE kind = ? AND gone IS NULL", self._kind)
        return msgspec.json.decode(rows, type=list[tuple[str, str]])

    def flush(self) -> None:
        self._db.executemany("DELETE FROM summaries WHERE kind = ? AND key = ?", self._forgotten)
        self._forgotten.clear()
        rows = [
            (self._kind, entry.key, entry.path, entry.gone, _json(entry.summary))
            for entry in self._changed.values()
        ]
        update = "ON CONFLICT (kind, key) DO UPDATE SET gone = excluded.gone, body = excluded.body"
        insert(self._db, "INTO summaries", rows, update)
        self._changed.clear()

    def _read(self, key: str, path: str, gone: int | None, body: bytes) -> Remembered[S]:
        try:
            return Remembered(key, path, gone, msgspec.json.decode(body, type=self._type))
        except UNDECODABLE as error:
            log.warning("summary damaged", kind=self._kind, object=path, error=describe(error))
        # It is known to exist, and no more. Ids absorb most of what is then recorded again.
        namespace, _, name = path.partition("/")
        blanks: dict[type[Compact], Any] = {
            PodSummary: PodSummary(namespace, name, key),
            EventSummary: EventSummary("", "", LONG_AGO, 0, ""),
        }
        return Remembered(key, path, gone, blanks[self._type])

    def _keep(self, entry: Remembered[S]) -> None:
        self._loaded[entry.key] = self._by_path.setdefault(entry.path, {})[entry.key] = entry


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
