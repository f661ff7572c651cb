"""What is remembered of each object and each feed, apart from the records."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime
from typing import Generic, TypeVar

import msgspec

from oarlock_observer.events import EventSummary
from oarlock_observer.pods import PodSummary
from oarlock_observer.records import Compact, micros
from oarlock_observer.store.database import chunks, insert, scalar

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
    body = scalar(db, "SELECT body FROM feeds WHERE kind = ?", kind)
    return msgspec.json.decode(body or "{}", type=Position)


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

    def load(self, keys: Iterable[str], *, by: str = "key") -> None:
        """`by` is `key` or, for pods, `path`."""
        index = "INDEXED BY pods_by_path" if by == "path" else ""
        type_ = list[Remembered[self._type]]  # type: ignore[name-defined]
        # Bound one by one: an Event's name may hold a NUL, at which json_each would cut it.
        for marks, some in chunks(list(keys)):
            rows = scalar(
                self._db,
                "SELECT json_group_array(json_array(key, path, gone, json(body))) FROM summaries "
                f"{index} WHERE kind = '{self._kind}' AND {by} IN ({marks})",
                *some,
            )
            for entry in msgspec.json.decode(rows, type=type_):
                if entry.key not in self._loaded:
                    self._keep(entry)

    def get(self, key: str) -> Remembered[S] | None:
        return self._loaded.get(key)

    def at(self, path: str) -> list[Remembered[S]]:
        """The loaded objects that have had this name: the living first, then the latest gone."""
        entries = self._by_path.get(path, {}).values()
        return sorted(entries, key=lambda entry: (entry.gone is not None, -(entry.gone or 0)))

    def put(self, key: str, path: str, summary: S) -> None:
        self._changed[key] = entry = Remembered(key, path, None, summary)
        self._keep(entry)

    def mark_gone(self, key: str, now: datetime) -> S:
        self._changed[key] = entry = self._loaded[key]
        entry.gone = micros(now)
        return entry.summary

    def living(self) -> list[tuple[str, str]]:
        """The key and path of every object that is not known to be gone."""
        self.flush()
        sql = "SELECT json_group_array(json_array(key, path)) FROM summaries"
        rows = scalar(self._db, f"{sql} WHERE kind = ? AND gone IS NULL", self._kind)
        return msgspec.json.decode(rows, type=list[tuple[str, str]])

    def flush(self) -> None:
        rows = [
            (self._kind, entry.key, entry.path, entry.gone, _json(entry.summary))
            for entry in self._changed.values()
        ]
        update = "ON CONFLICT (kind, key) DO UPDATE SET gone = excluded.gone, body = excluded.body"
        insert(self._db, "INTO summaries", rows, update)
        self._changed.clear()

    def _keep(self, entry: Remembered[S]) -> None:
        self._loaded[entry.key] = self._by_path.setdefault(entry.path, {})[entry.key] = entry


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
